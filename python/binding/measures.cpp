// Binds check(), benchmark(), profile() and their reports.
#include "octavo/report.h"
#include "types.h"

namespace octavo::python {

OCTAVO_RECORD(CheckOptions, input, seed, reference, expected, limits, expected_class, top,
              detections, layers, engine, observer);
OCTAVO_RECORD(Measure, name, value, limit);
OCTAVO_RECORD(TensorRange, tensor, low, high, min, max, clipped, histogram);
OCTAVO_RECORD(LayerCheck, name, op, nodes, inputs, shape, own_error, accumulated_error, clipped,
              ranges, diverges, wrong_channels, wrong_factor);
OCTAVO_RECORD(Finding, text, remedy, layer);
OCTAVO_RECORD(ClassScore, index, score, name);
OCTAVO_RECORD(OutputCheck, name, slice, shape, passed, measures, problem, top, expected_top);
OCTAVO_RECORD(CheckResult, passed, against, limits, engine, outputs, layers, first_diverging,
              findings, result, expected);

OCTAVO_RECORD(BenchmarkOptions, iterations, seconds, requests, observer);
OCTAVO_RECORD(BenchmarkResult, shapes, batch, latencies_ms, first_ms, seconds, throughput,
              threads_per_request);
OCTAVO_RECORD(LayerProfile, name, fused, op, kernel, precision, shape, inputs, mflops, bytes,
              time_ms, share, of_limit, limit_gb_per_s, of_roofline);
OCTAVO_RECORD(Profile, engine, iterations, layers, mflops, time_ms, of_limit, of_roofline);
OCTAVO_WORDS(ProfileFormat, "csv", "dot", "svg", "trace");

void define_measures(nb::module_& module) {
  define(module, "check", check);
  define(module, "random_inputs", random_inputs);
  define(module, "benchmark", benchmark);
  define(
      module, "percentile_ms", +[](const std::vector<double>& latencies_ms, double percent) {
        return Timings{.latencies_ms = latencies_ms}.percentile_ms(percent);
      });
  define(module, "profile", profile);
  define(
      module, "save_profile",
      +[](Text path, const Original<Profile>& result, ProfileFormat format) {
        save_profile(path, result.value, format);
      });
  define(
      module, "check_page", +[](const Original<CheckResult>& result, Text title) {
        return report_page(result.value, {.title = title});
      });
  define(
      module, "profile_page", +[](const Original<Profile>& result, Text title) {
        return report_page(result.value, {.title = title});
      });
  define(module, "save_report", save_report);
}

}  // namespace octavo::python
