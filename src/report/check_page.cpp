// The page of `octavo check`: each output's measures, and each layer's error.
#include <algorithm>

#include "base/error.h"
#include "report/contents.h"

namespace octavo {
namespace {

Json measure_json(const Measure& measure) {
  return {{"name", measure.name},
          {"value", measure.value},
          {"limit", measure.limit},
          {"passed", measure.passed()}};
}

Json output_json(const OutputCheck& output) {
  return {{"name", output.name + output.slice},
          {"shape", output.shape},
          {"passed", output.passed},
          {"problem", output.problem},
          {"measures", json_array(output.measures, measure_json)},
          {"top", json_array(output.top, class_json)},
          {"expected_top", json_array(output.expected_top, class_json)}};
}

std::string headline_of(const CheckResult& result) {
  if (result.passed) return "Passed";
  if (!result.first_diverging) return "Failed: the outputs are not as expected";
  return fmt::format("Failed: '{}' is the first layer that diverges",
                     result.layers[*result.first_diverging].name);
}

}  // namespace

std::string report_page(const CheckResult& result, const ReportOptions& options) {
  PageContents page{.kind = "Check",
                    .engine = result.engine,
                    .tone = result.passed ? "good" : "bad",
                    .headline = headline_of(result),
                    .findings = result.findings};
  page.detail = fmt::format("Against {}. Outputs that pass: {} of {}.",
                            result.against == "interpreter" ? "the reference interpreter"
                            : result.against == "reference" ? "the reference model"
                                                            : "saved outputs",
                            std::ranges::count(result.outputs, true, &OutputCheck::passed),
                            result.outputs.size());
  if (!result.layers.empty()) {
    page.detail += fmt::format(" Layers that pass: {} of {}.",
                               std::ranges::count(result.layers, false, &LayerCheck::diverges),
                               result.layers.size());
  }
  page.add_layers(result.layers);
  page.sections.emplace_back("outputs", json_array(result.outputs, output_json));
  return page.render(options);
}

}  // namespace octavo
