// Saves a profile as a CSV table, as a trace in Chrome's Trace Event Format, or as a picture.
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files/file.h"
#include "base/shape.h"
#include "base/text.h"
#include "bench/profile/picture.h"
#include "render/csv.h"
#include "render/json.h"

namespace octavo {
namespace {

std::string profile_csv(const Profile& profile) {
  std::string text = csv_row({"step", "name", "fused", "op", "kernel", "reference", "precision",
                              "shape", "mflops", "bytes", "time_ms", "share", "gflops", "gb_per_s",
                              "of_limit", "limit_gb_per_s", "of_roofline"});
  size_t step = 0;
  for (const LayerProfile& layer : profile.layers) {
    text += csv_row({step++, layer.name, join(layer.fused, "; "), layer.op, layer.kernel,
                     layer.reference() ? 1 : 0, layer.precision, to_string(layer.shape),
                     layer.mflops, layer.bytes, layer.time_ms, layer.share, layer.gflops(),
                     layer.gb_per_s(), layer.of_limit ? CsvCell(*layer.of_limit) : CsvCell(""),
                     layer.limit_gb_per_s, layer.of_roofline});
  }
  return text;
}

std::string profile_trace(const Profile& profile) {
  const auto event = [](const char* phase, const std::string& name, const Json& rest) {
    Json json = {{"ph", phase}, {"pid", 1}, {"tid", 1}, {"name", name}};
    json.update(rest);
    return script_safe_json(json);
  };
  std::vector<std::string> events = {
      event("M", "process_name", {{"args", {{"name", "Octavo, " + profile.engine.isa}}}})};
  int64_t start_ns = 0;  // Whole numbers, so that rounding cannot make two events overlap.
  for (const LayerProfile& layer : profile.layers) {
    const auto duration_ns = static_cast<int64_t>(1e6 * layer.time_ms);
    const Json args = {
        {"fused", layer.fused},         {"op", layer.op},
        {"precision", layer.precision}, {"shape", layer.shape},
        {"mflops", layer.mflops},       {"gb_per_s", std::round(1e3 * layer.gb_per_s()) / 1e3}};
    events.push_back(event("X", layer.name.empty() ? layer.op : layer.name,
                           {{"cat", layer.kernel},
                            {"ts", static_cast<double>(start_ns) / 1e3},
                            {"dur", static_cast<double>(duration_ns) / 1e3},
                            {"args", args}}));
    start_ns += duration_ns;
  }
  return "{\"traceEvents\":[\n" + join(events, ",\n") + "\n]}\n";
}

}  // namespace

void save_profile(const std::string& path, const Profile& profile, ProfileFormat format) {
  switch (format) {
    case ProfileFormat::kCsv:
      return write_file(path, profile_csv(profile));
    case ProfileFormat::kDot:
      return write_file(path, profile_dot(profile));
    case ProfileFormat::kSvg:
      return write_file(path, profile_svg(profile));
    case ProfileFormat::kTrace:
      return write_file(path, profile_trace(profile));
  }
  fail("{}: there is no such format for a profile", path);
}

}  // namespace octavo
