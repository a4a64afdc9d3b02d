#include <fmt/core.h>

#include "base/files/file.h"
#include "base/shape.h"
#include "base/text.h"
#include "octavo/benchmark.h"
#include "render/csv.h"

namespace octavo {

void save_benchmark_csv(const std::string& path, const BenchmarkResult& result,
                        const std::vector<double>& percentiles) {
  std::vector<CsvCell> titles = {"shapes",  "batch",  "iterations", "median_ms",
                                 "mean_ms", "min_ms", "max_ms"};
  for (const double percent : percentiles) titles.emplace_back(fmt::format("p{}_ms", percent));
  titles.insert(titles.end(), {"throughput", "duration_s", "first_inference_ms"});
  std::string text = csv_row(titles);
  const auto add = [&](const Timings& timings, const std::vector<CsvCell>& rest) {
    std::vector<std::string> shapes;
    for (const Shape& shape : timings.shapes) shapes.push_back(to_string(shape));
    std::vector<CsvCell> cells = {shapes.empty() ? "all" : join(shapes, " "),
                                  timings.batch > 0 ? CsvCell(timings.batch) : CsvCell(""),
                                  timings.latencies_ms.size(),
                                  timings.percentile_ms(50),
                                  timings.mean_ms(),
                                  timings.percentile_ms(0),
                                  timings.percentile_ms(100)};
    for (const double percent : percentiles) cells.emplace_back(timings.percentile_ms(percent));
    cells.insert(cells.end(), rest.begin(), rest.end());
    text += csv_row(cells);
  };
  add(result, {result.throughput, result.seconds, result.first_ms});
  if (result.by_shape.size() > 1) {
    for (const Timings& timings : result.by_shape) add(timings, {"", "", ""});
  }
  write_file(path, text);
}

}  // namespace octavo
