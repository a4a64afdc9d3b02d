#include <fmt/core.h>

#include "base/shape.h"
#include "base/text.h"
#include "bench/profile/profile_files.h"
#include "render/csv.h"
#include "render/json_text.h"

namespace octavo {

std::string profile_csv(const Profile& profile) {
  std::string text =
      csv_row({"step", "name", "fused", "op", "kernel", "reference", "precision", "shape", "mflops",
               "bytes", "time_ms", "share", "gflops", "gb_per_s", "of_limit"});
  size_t step = 0;
  for (const LayerProfile& layer : profile.layers) {
    text += csv_row({step++, layer.name, join(layer.fused, "; "), layer.op, layer.kernel,
                     layer.reference() ? 1 : 0, layer.precision, to_string(layer.shape),
                     layer.mflops, layer.bytes, layer.time_ms, layer.share, layer.gflops(),
                     layer.gb_per_s(), layer.of_limit ? CsvCell(*layer.of_limit) : CsvCell("")});
  }
  return text;
}

std::string profile_trace(const Profile& profile) {
  std::vector<std::string> events = {fmt::format(
      R"({{"ph":"M","pid":1,"tid":1,"name":"process_name","args":{{"name":"Octavo, {}"}}}})",
      profile.engine.isa)};
  int64_t start_ns = 0;  // Whole numbers, so that rounding cannot make two events overlap.
  for (const LayerProfile& layer : profile.layers) {
    const auto duration_ns = static_cast<int64_t>(1e6 * layer.time_ms);
    std::vector<std::string> fused;
    for (const std::string& name : layer.fused) fused.push_back(json_string(name));
    events.push_back(fmt::format(
        R"({{"ph":"X","pid":1,"tid":1,"name":{},"cat":{},"ts":{:.3f},"dur":{:.3f},"args":{{)"
        R"("fused":[{}],"op":{},"precision":{},"shape":{},"mflops":{},"gb_per_s":{:.3f}}}}})",
        json_string(layer.name.empty() ? layer.op : layer.name), json_string(layer.kernel),
        static_cast<double>(start_ns) / 1e3, static_cast<double>(duration_ns) / 1e3,
        join(fused, ","), json_string(layer.op), json_string(layer.precision),
        to_string(layer.shape), layer.mflops, layer.gb_per_s()));
    start_ns += duration_ns;
  }
  return "{\"traceEvents\":[\n" + join(events, ",\n") + "\n]}\n";
}

}  // namespace octavo
