#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/commands.h"
#include "cli/commands/timing.h"
#include "cli/options/paths.h"
#include "cli/results/common.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

// For an option with two choices: whether it is `second`, or nullopt if the option is absent.
std::optional<bool> is_second(const Arguments& arguments, std::string_view option,
                              const std::string& first, const std::string& second) {
  std::optional<bool> choice;
  arguments.each(option, [&](const std::string& text) {
    const std::string word = in_lower_case(text);
    if (word != first && word != second) refuse("expected {} or {}, not '{}'", first, second, text);
    choice = word == second;
  });
  return choice;
}

struct Mode {
  bool async = false;
  std::optional<int64_t> requests;  // By default, one for each thread.
};

Mode choose_mode(const Arguments& arguments) {
  const auto async = is_second(arguments, "api", "sync", "async");
  const auto throughput = is_second(arguments, "hint", "latency", "throughput");
  auto requests = arguments.integer("requests", 1, 1024);
  const bool several = requests ? *requests > 1 : throughput == true;
  if (several && (async == false || throughput == false)) {
    refuse("{} runs one request at a time, and {} asks for several; leave one of them out",
           async == false ? "--api sync" : "--hint latency",
           requests ? "--requests" : "--hint throughput");
  }
  if (throughput == false) requests = 1;
  return {async.value_or(several || throughput == true), requests};
}

std::vector<double> chosen_percentiles(const Arguments& arguments) {
  std::vector<double> percents = {90, 99};
  arguments.each("percentiles", [&](const std::string& text) {
    for (const std::string& part : comma_separated(text)) {
      const double percent = percents.emplace_back(parse_number(part));
      if (percent <= 0 || percent > 100) refuse("{} is not above 0 and at most 100", part);
    }
  });
  std::ranges::sort(percents);
  percents.erase(std::unique(percents.begin(), percents.end()), percents.end());
  return percents;
}

// Returns the peak resident memory in bytes. getrusage() would count the parent's peak too.
std::optional<uint64_t> peak_memory() {
  std::ifstream status("/proc/self/status");
  uint64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kilobytes) return kilobytes * 1024;
  }
  return std::nullopt;
}

// Shows the result of a benchmark as text or as JSON.
struct BenchmarkPrinter {
  const Workload& workload;
  BenchmarkResult result;
  std::vector<double> percents;
  std::optional<uint64_t> peak_bytes = peak_memory();

  std::vector<std::pair<std::string, double>> latencies(const Timings& timings) const {
    std::vector<std::pair<std::string, double>> figures = {{"median", timings.percentile_ms(50)},
                                                           {"mean", timings.mean_ms()},
                                                           {"min", timings.latencies_ms.front()}};
    for (const double percent : percents) {
      figures.emplace_back(fmt::format("p{}", percent), timings.percentile_ms(percent));
    }
    figures.emplace_back("max", timings.latencies_ms.back());
    return figures;
  }

  void add_timings(Json& json, const Timings& timings) const {
    json["batch"] = timings.batch > 0 ? Json(timings.batch) : Json();
    json["iterations"] = timings.latencies_ms.size();
    for (const auto& [name, value] : latencies(timings)) json["latency_ms"][name] = value;
  }

  Json to_json() const {
    Json json = conditions_json(workload);
    json["api"] = workload.limits.requests > 0 ? "async" : "sync";
    json["requests"] = std::max(workload.limits.requests, 1);
    json["threads_per_request"] = result.threads_per_request;
    add_timings(json, result);
    json["duration_s"] = result.seconds;
    json["throughput"] = result.throughput;
    json["load_ms"] = workload.load_ms;
    json["first_inference_ms"] = result.first_ms;
    json["peak_memory_bytes"] = peak_bytes;
    json["by_shape"] = json_array(result.by_shape, [&](const Timings& timings) {
      Json group = {{"shapes", shapes_json(workload.model, timings.shapes)}};
      add_timings(group, timings);
      return group;
    });
    return json;
  }

  void print_by_shape() const {
    Table table("<>>>>");
    table.add({"shapes", "runs", "median ms", "min ms", "max ms"});
    for (const Timings& timings : result.by_shape) {
      Strings shapes;
      for (const Shape& shape : timings.shapes) shapes.push_back(format_shape(shape));
      table.add({joined(shapes, " "), std::to_string(timings.latencies_ms.size()),
                 format_milliseconds(timings.percentile_ms(50)),
                 format_milliseconds(timings.latencies_ms.front()),
                 format_milliseconds(timings.latencies_ms.back())});
    }
    print("\n" + table.to_string());
  }

  void print_text() const {
    const int requests = workload.limits.requests;
    print_paragraph(
        fmt::format("Timed {}{}, {} ({}).", counted(std::ssize(result.latencies_ms), "run"),
                    result.batch > 0 ? fmt::format(" at batch {}", result.batch) : "",
                    requests == 0 ? "one at a time"
                                  : fmt::format("queued for {} of {}", counted(requests, "request"),
                                                counted(result.threads_per_request, "thread")),
                    describe_engine(workload.model.options())));
    Table table("<><");
    for (const auto& [name, value] : latencies(result)) {
      table.add({name + " latency", format_milliseconds(value), "ms"});
    }
    table.add({"throughput", fmt::format("{:.1f}", result.throughput), "samples/s"});
    table.add({"load and compile", format_milliseconds(workload.load_ms), "ms"});
    table.add({"first inference", format_milliseconds(result.first_ms), "ms"});
    if (peak_bytes) {
      table.add(
          {"peak memory", fmt::format("{:.1f}", static_cast<double>(*peak_bytes) / 1e6), "MB"});
    }
    print("\n" + table.to_string());
    if (result.by_shape.size() > 1) print_by_shape();
  }
};

ExitStatus run_bench(const Arguments& arguments) {
  const Mode mode = choose_mode(arguments);
  const std::vector<double> percents = chosen_percentiles(arguments);
  check_output_file(arguments, "csv", {".csv"});
  Workload workload = load_workload(arguments, /*default_samples=*/8);
  if (mode.async) {
    workload.limits.requests =
        static_cast<int>(mode.requests.value_or(workload.model.options().threads));
  }
  const BenchmarkPrinter printer{
      workload, benchmark_cycle(workload.model, workload.cycle, workload.limits), percents};
  if (arguments.has("csv")) {
    const InterruptGuard guard;
    save_benchmark_csv(arguments.text("csv"), printer.result, percents);
  }
  arguments.flag("json") ? print_json(printer.to_json()) : printer.print_text();
  return ExitStatus::kDone;
}

}  // namespace

Command bench_command() {
  using enum OptionKind;
  return {
      .name = "bench",
      .operands = "MODEL [INPUT...]",
      .summary = "measure latency and throughput",
      .description = "Times a model after a warm-up. Inputs and shapes are taken in turn.",
      .example = "octavo bench net.int8.oct --hint throughput --time 5",
      .groups = timing_options(
          {"Options",
           {{"hint", kValue, "GOAL",
             "latency (default): one request on all threads; throughput: one on each"},
            {"api", kValue, "API",
             "sync, or async: through a queue, and for throughput unless --hint says otherwise"},
            {"requests", kValue, "N", "how many run at once, sharing out the threads"},
            {"percentiles", kValue, "A,B", "latencies to show beside the 90th and 99th"},
            {"csv", kPath, "FILE", "write the timings as a table"}}}),
      .run = run_bench,
      .takes_inputs = true};
}

}  // namespace octavo::cli
