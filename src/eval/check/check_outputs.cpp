#include "eval/check/check_outputs.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "eval/check/match_detections.h"
#include "eval/comparison/comparator.h"
#include "eval/detection/decoder_choice.h"
#include "eval/detection/decoders.h"
#include "eval/metrics/classification.h"
#include "session/internals.h"

namespace octavo {
namespace {

OutputCheck check_decoded(const OutputsOfRun& run, const Limits& limits, MetricOptions options) {
  const double threshold = options.score_threshold;
  options.score_threshold = std::max(threshold - limits.at("box_tolerance") / 100, threshold / 4);
  const auto rows = [&](const std::vector<Tensor>& outputs) {
    const bool table = outputs.size() == 1 && outputs[0].rank() == 3 && outputs[0].shape()[2] == 7;
    return table && options.decoder == "ssd" ? rows_of(outputs[0])
                                             : decoded_rows(outputs, run.placement, options);
  };
  std::vector<DetectionRow> result = rows(run.result);
  std::vector<DetectionRow> expected = rows(run.expected);
  drop_marginal_rows(result, expected, threshold, limits);
  return {.name = "detections",
          .shape = {std::ssize(result), 7},
          .measures = match_detections(result, expected, limits)};
}

// One sample does not show which part of an output is a constant offset, but other inputs do.
double sqnr_without_offset(const OutputPart& part, size_t index, const OutputsOfRun& run) {
  const Tensor& expected = run.expected[index];
  const Floats values = part.values_of(expected);
  double variance = 0;
  for (const std::vector<Tensor>& outputs : run.probed) {
    if (outputs[index].shape() != expected.shape()) return part.energy.sqnr_db();
    const Floats probed = part.values_of(outputs[index]);
    for (size_t i = 0; i < values.size(); ++i)
      variance += std::pow(probed[i] - values[i], 2) / static_cast<double>(2 * run.probed.size());
  }
  Energy energy = part.energy;
  energy.variation = std::min(variance, energy.signal());
  return energy.sqnr_db();
}

// Converts OutputComparator's SQNR or agreement into a percentage with a limit.
std::vector<Measure> shared_measures(const OutputComparison& found, const Limits& limits) {
  if (found.kind == "values" && found.sqnr_db) {
    const double error =
        *found.sqnr_db >= kMaxSqnrDb ? 0 : 100 * std::pow(10, -*found.sqnr_db / 20);
    return {{"relative_error", error, limits.at("relative_error")}};
  }
  if (!found.agreement || found.kind == "class_scores") return {};
  return {{"disagreement", 100 - *found.agreement, limits.at("disagreement")}};
}

// Reports a fault that no measure has caught, such as the loss of a rare class from a map.
void add_problem(const OutputComparison& found, OutputCheck& check) {
  const bool is_one_decision =
      found.kind == "class_scores" && element_count(check.shape) == std::ranges::max(check.shape);
  if (found.margin_db >= 0 || is_one_decision ||
      !std::ranges::all_of(check.measures, &Measure::passed))
    return;
  check.problem = fmt::format("It is too far from the expected one: {}.", found.problem);
}

std::vector<OutputCheck> check_output(const Model& model, size_t index, const OutputsOfRun& run,
                                      const OutputComparator& comparator, const Limits& limits,
                                      int64_t top) {
  const Tensor& result = run.result[index];
  const Tensor& expected = run.expected[index];
  OutputCheck whole{.name = graph_of(model).outputs()[index].name, .shape = result.shape()};
  if (holds_detections(result) && expected.rank() > 1 && expected.shape().back() == 7) {
    whole.measures = match_detections(rows_of(result), rows_of(expected), limits);
    return {whole};
  }
  std::vector<OutputComparison> compared = comparator.judge(index, Estimate::kLenient);
  if (compared.empty()) return {};  // Only its boxes are judged.
  if (result.shape() != expected.shape()) {
    whole.problem = fmt::format("The shape should be {}.", to_string(expected.shape()));
    return {whole};
  }
  const std::vector<OutputPart> parts = comparator.parts(index);
  std::vector<OutputCheck> checks;
  for (size_t i = 0; i < compared.size(); ++i) {
    OutputCheck& check = checks.emplace_back(whole);
    check.slice = compared[i].slice;
    if (i < parts.size()) {
      check.measures =
          measure_closeness(parts[i].values_of(result), parts[i].values_of(expected), limits);
      compared[i].sqnr_db = sqnr_without_offset(parts[i], index, run);
    }
    std::ranges::move(shared_measures(compared[i], limits), std::back_inserter(check.measures));
    if (compared[i].kind != "values") add_problem(compared[i], check);
  }
  if (checks.size() == 1 && !parts.empty() && class_count(result) > 0) {
    checks[0].top = best_classes(model, result, top);
    checks[0].expected_top = best_classes(model, expected, top);
  }
  return checks;
}

void check_class(const Model& model, const OutputsOfRun& run, int64_t wanted,
                 std::vector<OutputCheck>& checks) {
  for (size_t i = 0; i < run.result.size(); ++i) {
    const Tensor& output = run.result[i];
    const int64_t classes = class_count(output);
    const bool decided = output.size() == 1 && is_integer(output.dtype());
    const auto check = std::ranges::find(checks, model.outputs()[i].name, &OutputCheck::name);
    if ((classes == 0 && !decided) || check == checks.end()) continue;
    if (wanted < 0 || (!decided && wanted >= classes)) {
      fail("the expected class is {}, but output '{}' has classes 0 to {}", wanted, check->name,
           classes - 1);
    }
    const int64_t best = decided ? to_ints(output)[0] : top_classes(output, 1)[0];
    if (best != wanted) check->problem = fmt::format("The top class is {}, not {}.", best, wanted);
    return;
  }
  fail("a class is expected, but no output is a list of scores; leave out `expected_class`");
}

}  // namespace

std::vector<std::vector<Tensor>> probe_inputs(const std::vector<Tensor>& inputs) {
  if (std::ranges::count(inputs, DType::kFloat32, &Tensor::dtype) == 0) return {};
  std::vector<std::vector<Tensor>> probes;
  for (const auto& [gain, thirds] : {std::pair(0.F, 0), {-1.F, 0}, {1.F, 1}, {2.F, 2}}) {
    for (Tensor& input : probes.emplace_back(inputs)) {
      if (input.dtype() != DType::kFloat32) continue;
      Floats values = to_floats(input);
      std::ranges::rotate(values, values.begin() + std::ssize(values) * thirds / 3);
      for (float& value : values) value *= gain;
      input = Tensor::of(input.shape(), values);
    }
  }
  return probes;
}

std::vector<ClassScore> best_classes(const Model& model, const Tensor& scores, int64_t count) {
  Strings names = model.class_names();
  if (!names.empty() && std::ssize(names) + 1 == scores.size()) {
    names.insert(names.begin(), "background");
  }
  const Floats values = to_floats(scores);
  std::vector<ClassScore> best;
  for (const int64_t index : top_classes(scores, std::min(count, scores.size()))) {
    best.push_back({index, values[index], names.size() == values.size() ? names[index] : ""});
  }
  return best;
}

std::vector<OutputCheck> check_outputs(const Model& model, const OutputsOfRun& run,
                                       const ComparisonHints& hints, const Limits& limits,
                                       const CheckOptions& options) {
  std::vector<OutputCheck> checks;
  if (options.detections) {
    const Outcome head{.named_classes = hints.class_names};
    checks = {check_decoded(run, limits, scoring_for(head, *options.detections))};
  } else {
    OutputComparator comparator(hints);
    comparator.add(run.result, run.expected);
    for (size_t i = 0; i < run.result.size(); ++i) {
      std::ranges::move(check_output(model, i, run, comparator, limits, options.top),
                        std::back_inserter(checks));
    }
    const auto boxes = comparator.judge_detections(Estimate::kLenient);
    if (boxes && !holds_detections(run.result[0])) {
      // Among the few boxes of one image, a single one near the threshold is a large share.
      OutputCheck& check = checks.emplace_back(OutputCheck{.name = boxes->name});
      check.measures = {{"disagreement", 100 - boxes->agreement.value_or(0)}};
      if (options.limits.contains("disagreement"))
        check.measures[0].limit = limits.at("disagreement");
      add_problem(*boxes, check);
    }
  }
  if (options.expected_class) check_class(model, run, *options.expected_class, checks);
  for (OutputCheck& check : checks) {
    check.passed = check.problem.empty() && std::ranges::all_of(check.measures, &Measure::passed);
  }
  return checks;
}

}  // namespace octavo
