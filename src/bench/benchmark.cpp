#include "octavo/benchmark.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "base/error.h"
#include "base/files/file.h"
#include "base/percentile.h"
#include "base/text.h"
#include "bench/timing_loop.h"
#include "octavo/queue.h"
#include "render/csv.h"
#include "session/inputs/batcher.h"

namespace octavo {
namespace {

// The inputs of several runs, which are taken in turn.
using Cycle = std::vector<std::vector<Tensor>>;

// Without a layout, the first axis is taken for the batch unless the input looks like one image.
int64_t batch_of(const CompiledModel& model, const std::vector<Tensor>& inputs) {
  const auto& infos = model.inputs();
  const auto labelled =
      std::ranges::find_if(infos, [](const TensorInfo& info) { return info.layout.has("N"); });
  const size_t index = labelled == infos.end() ? 0 : labelled - infos.begin();
  if (index >= inputs.size()) return 1;
  const TensorInfo& info = infos[index];
  const Layout layout = info.layout.empty() ? guess_layout(info) : info.layout;
  if (layout.empty() ? inputs[index].rank() < 2 : !layout.has("N")) return 1;
  return inputs[index].shape()[batch_axis(info, inputs[index].rank())];
}

struct Measurement {
  std::vector<std::vector<double>> latencies_ms;  // For each member of the cycle.
  BenchmarkResult result;  // The timing loops fill in first_ms, seconds and threads_per_request.
};

// Starts runs until the limits are met and their number is a multiple of `round`. Returns the
// seconds until `finish` has returned.
double time_rounds(const BenchmarkOptions& options, size_t round, FunctionRef<void(size_t)> start,
                   FunctionRef<void()> finish) {
  RunLimits limits(options);
  size_t runs = 0;
  do {
    start(runs++);
  } while (!limits.met(static_cast<int64_t>(runs)) || runs % round != 0);
  finish();
  return limits.seconds();
}

void time_synchronously(const CompiledModel& model, const Cycle& cycle,
                        const BenchmarkOptions& options, Measurement& measured) {
  InferRequest request(model);
  const auto run = [&](size_t index) {
    const Stopwatch watch;
    request.run(cycle[index]);
    return 1000 * watch.seconds();
  };
  measured.result.threads_per_request = model.options().threads;
  measured.result.first_ms = run(0);
  warm_up([&] {
    for (size_t index = 0; index < cycle.size(); ++index) run(index);
  });
  const auto timed = [&](size_t count) {
    const size_t index = count % cycle.size();
    measured.latencies_ms[index].push_back(run(index));
  };
  measured.result.seconds = time_rounds(options, cycle.size(), timed, [] {});
}

void time_in_queue(const CompiledModel& model, const Cycle& cycle, const BenchmarkOptions& options,
                   Measurement& measured) {
  std::mutex mutex;
  const auto record = [&](const FinishedJob& job) {
    const std::lock_guard lock(mutex);
    measured.latencies_ms[std::any_cast<size_t>(job.user_data())].push_back(job.latency_ms());
  };
  InferQueue queue(model, record, options.requests);
  const auto start = [&](size_t count) {
    const size_t index = count % cycle.size();
    queue.start(cycle[index], index);
  };
  start(0);
  queue.wait_all();
  measured.result.threads_per_request = queue.threads_per_request();
  measured.result.first_ms = measured.latencies_ms[0][0];
  const auto requests = static_cast<size_t>(queue.requests());
  warm_up([&] {
    for (size_t count = 0; count < std::max(cycle.size(), 2 * requests); ++count) start(count);
    queue.wait_all();
  });
  for (std::vector<double>& latencies : measured.latencies_ms) latencies.clear();
  measured.result.seconds =
      time_rounds(options, std::lcm(cycle.size(), requests), start, [&] { queue.wait_all(); });
}

}  // namespace

double Timings::percentile_ms(double percent) const { return percentile(latencies_ms, percent); }

double Timings::mean_ms() const {
  return std::accumulate(latencies_ms.begin(), latencies_ms.end(), 0.0) /
         static_cast<double>(latencies_ms.size());
}

BenchmarkResult benchmark_cycle(const CompiledModel& model, const Cycle& cycle,
                                const BenchmarkOptions& options) {
  if (cycle.empty()) fail("there are no inputs to time; give those of at least one run");
  Measurement measured{.latencies_ms = std::vector<std::vector<double>>(cycle.size())};
  (options.requests == 0 ? time_synchronously : time_in_queue)(model, cycle, options, measured);

  BenchmarkResult& result = measured.result;
  int64_t samples = 0;
  for (size_t index = 0; index < cycle.size(); ++index) {
    Timings timings{.batch = batch_of(model, cycle[index])};
    for (const Tensor& input : cycle[index]) timings.shapes.push_back(input.shape());
    auto group = std::ranges::find(result.by_shape, timings.shapes, &Timings::shapes);
    if (group == result.by_shape.end()) group = result.by_shape.insert(group, timings);
    const std::vector<double>& latencies = measured.latencies_ms[index];
    std::ranges::copy(latencies, std::back_inserter(group->latencies_ms));
    std::ranges::copy(latencies, std::back_inserter(result.latencies_ms));
    samples += timings.batch * std::ssize(latencies);
    result.batch = index == 0 || timings.batch == result.batch ? timings.batch : 0;
  }
  if (result.by_shape.size() == 1) result.shapes = result.by_shape[0].shapes;
  for (Timings& group : result.by_shape) std::ranges::sort(group.latencies_ms);
  std::ranges::sort(result.latencies_ms);
  result.throughput = static_cast<double>(samples) / result.seconds;
  return std::move(result);
}

BenchmarkResult benchmark(const CompiledModel& model, const std::vector<Tensor>& inputs,
                          const BenchmarkOptions& options) {
  return benchmark_cycle(model, Cycle(1, inputs), options);
}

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
