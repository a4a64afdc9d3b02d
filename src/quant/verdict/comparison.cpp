#include "quant/verdict/comparison.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/progress.h"
#include "bench/latency.h"
#include "eval/comparison/limits.h"
#include "eval/metric_factories.h"
#include "eval/metrics/built_in.h"
#include "eval/metrics/classification.h"
#include "eval/model_labels.h"
#include "eval/verdict/verdict.h"
#include "formats/onnx/export.h"
#include "octavo/benchmark.h"
#include "octavo/preprocess.h"
#include "quant/recipe/words.h"
#include "session/internals.h"

namespace octavo {
namespace {

using Metrics = std::optional<std::vector<MetricFactory>>;

// Tries the metrics on `probe`. Labels that are not for this kind of model are no reason to refuse
// the data, unless a metric was asked for: the result is then an empty list.
Metrics usable_metrics(const CompiledModel& model, const Dataset& probe,
                       const QuantizeOptions& options) {
  const Sample sample = probe.read(0);
  const auto outputs =
      at_place(probe.name(0), [&] { return InferRequest(model).run_sample(sample); });
  if (!options.metrics && probe.label_kind() == LabelKind::kNone) return std::nullopt;
  const Tensor& scored = chosen_output(outputs, options.scoring.output);
  bool classifier = false;
  try {
    (void)labelled_for(model, probe, options.scoring);
    classifier = probe.label_kind() == LabelKind::kClass && class_count(scored) > 0;
    evaluate(model, probe, {.metrics = options.metrics, .scoring = options.scoring});
    return options.metrics;
  } catch (const Error& error) {
    if (options.metrics || classifier || error.kind() == ErrorKind::kInternal) throw;
    warn(options.observer, fmt::format("the labels are not used: {}", error.what()));
    return std::vector<MetricFactory>();
  }
}

void describe_layers(const std::vector<LayerDecision>& layers, QuantizeResult& result) {
  int64_t total = 0;
  int64_t in_int8 = 0;
  int64_t in_products = 0;
  for (const LayerDecision& layer : layers) {
    total += layer.multiplications;
    if (layer.float_reason.empty()) in_int8 += layer.multiplications;
    if (!layer.has_weights) in_products += layer.multiplications;
  }
  const auto share = [&](int64_t part) {
    return total == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(total);
  };
  for (const LayerDecision& layer : layers) {
    if (!layer.has_weights) continue;
    result.layers.push_back({layer.name, layer.op, share(layer.multiplications), layer.float_reason,
                             std::string(word_for(layer.precision))});
  }
  result.int8_share = share(in_int8);
  if (in_products == 0) return;
  result.notes.push_back(fmt::format(
      "Products of two activations, such as attention's, stay in float: {:.1f}% of the arithmetic.",
      share(in_products)));
}

// Takes enough samples to count flipped decisions, as far as a budget of multiplications allows.
int64_t samples_for_trial(const std::vector<LayerDecision>& layers, FallbackTrial trial) {
  constexpr int64_t kMaxSamples = 256;
  const bool ranks = trial == FallbackTrial::kRanking;
  const int64_t min_samples = ranks ? 6 : 24;
  const int64_t budget = ranks ? 10'000'000'000 : 60'000'000'000;
  int64_t multiplications = 1;
  for (const LayerDecision& layer : layers) multiplications += layer.multiplications;
  return std::clamp(budget / multiplications, min_samples, kMaxSamples);
}

Model as_shipped(const Model& model, const QuantizeOptions& options) {
  return options.embed ? optimized(embed_image_options(model)) : model;
}

// Preprocessing is embedded after quantizing, so that it changes no weight. Samples that are
// tensors, not images, can be fed only to the model without it.
CompiledModel compile_for_samples(const PreparedModel& source, const Model& model,
                                  const QuantizeOptions& options) {
  return compile(source.takes_images ? as_shipped(model, options) : model, options.engine);
}

// Outliers have far more variance than the other samples, and would hide a model that is wrong on
// all of those. So the others are also compared alone.
Evaluation evaluate_on(const CalibratedModel& model, const CompiledModel& quantized, Ints indices,
                       EvaluateOptions options, Estimate estimate) {
  const Dataset& dataset = *model.comparison.dataset;
  // A streaming model takes its samples in the dataset's order.
  std::ranges::sort(indices);
  Evaluation evaluation = evaluate(quantized, *view_of(dataset, indices), options, estimate);
  const auto is_outlier = [&](int64_t index) { return model.calibration.outliers.contains(index); };
  if (std::erase_if(indices, is_outlier) == 0 || indices.empty()) return evaluation;
  options.metrics.emplace();
  options.observer = {.progress = options.observer.progress};
  for (OutputComparison& output :
       evaluate(quantized, *view_of(dataset, indices), options, estimate).outputs) {
    output.condition += output.condition.empty() ? "without outliers" : ", without outliers";
    evaluation.outputs.push_back(std::move(output));
  }
  conclude(evaluation);
  return evaluation;
}

}  // namespace

ComparisonSetup set_up_comparison(const PreparedModel& source, QuantizeOptions options) {
  options.recipe.reset();
  options.engine = resolved(options.engine);
  options.engine.threads = source.options.threads;
  return {options, onnx_size(graph_of(as_shipped(source.optimized, options)))};
}

void add_dataset(const PreparedModel& source, OutlierFilter& filter, const SampleSplit& split,
                 ComparisonSetup& setup) {
  QuantizeOptions& options = setup.options;
  setup.dataset = {SharedSamples(), &filter.dataset()};
  Ints tried = split.held_out;
  if (tried.empty() || setup.dataset->label_kind() == LabelKind::kClass)
    tried.insert(tried.end(), split.calibration.begin(), split.calibration.end());
  filter.read_all(tried, options.engine.threads, options.observer);
  options.metrics = usable_metrics(compile_reference(source, options),
                                   *view_of(*setup.dataset, filter.extreme_labels(tried)), options);
  if (options.metrics && options.metrics->empty()) setup.dataset = without_labels(setup.dataset);
}

CompiledModel compile_reference(const PreparedModel& source, const QuantizeOptions& options) {
  return compile_for_samples(source, source.optimized, options);
}

double search_margin_db(const CalibratedModel& model, QuantizedGraph quantized, FallbackTrial trial,
                        const CompiledModel& reference, const Observer& observer) {
  const QuantizeOptions& options = model.comparison.options;
  const SampleSplit& split = model.calibration.split;
  Ints indices = split.rest;
  indices.insert(indices.end(), split.calibration.begin(), split.calibration.end());
  indices.resize(std::min(std::ssize(indices), samples_for_trial(quantized.layers, trial)));
  for (const int64_t index : model.calibration.outliers) {
    const bool may_guide = model.calibration.policy == Outliers::kHoldOut ||
                           std::ranges::count(split.held_out, index) == 0;
    if (may_guide && std::ranges::count(indices, index) == 0) indices.push_back(index);
  }
  const Model plain = quantized_model(model.source, std::move(quantized.graph),
                                      contents_of(model.recipe).choices.target);
  return margin_db(
      evaluate_on(model, compile_for_samples(model.source, plain, options), std::move(indices),
                  {options.metrics, reference, observer, options.scoring}, Estimate::kExact));
}

QuantizeResult compare_with_float(const CalibratedModel& model, QuantizedGraph quantized,
                                  const std::optional<Ints>& indices,
                                  const std::vector<MetricFactory>& more_metrics) {
  const auto& [options, float_bytes, dataset] = model.comparison;
  const CalibrationSet& calibration = model.calibration;
  const Model plain = quantized_model(model.source, std::move(quantized.graph),
                                      contents_of(model.recipe).choices.target);
  QuantizeResult result{.model = as_shipped(plain, options),
                        .recipe = model.recipe,
                        .calibration_samples = std::ssize(calibration.split.calibration),
                        .held_out_indices = indices.value_or(calibration.split.held_out),
                        .engine = options.engine,
                        .notes = calibration.notes,
                        .scoring = options.scoring};
  const Ints& held_out = result.held_out_indices;
  result.held_out_samples = std::ssize(held_out);
  for (const int64_t index : calibration.outliers) {
    if (calibration.policy == Outliers::kHoldOut) result.outliers.push_back(dataset->name(index));
  }
  std::ranges::move(quantized.notes, std::back_inserter(result.notes));
  describe_layers(quantized.layers, result);

  const std::array models = {compile_reference(model.source, options),
                             compile_for_samples(model.source, plain, options)};
  const Ints& compared = held_out.empty() ? calibration.split.calibration : held_out;
  if (dataset != nullptr) {
    std::vector<MetricFactory> metrics = options.metrics.value_or(
        built_in_metrics(default_metrics(dataset->label_kind()), options.scoring));
    metrics.insert(metrics.end(), more_metrics.begin(), more_metrics.end());
    result.evaluation =
        evaluate_on(model, models[1], compared,
                    {metrics, models[0], options.observer, options.scoring}, Estimate::kLenient);
    result.collapsed = result.evaluation.collapsed;
  }
  const auto latency = median_latencies_ms(
      models,
      dataset != nullptr ? models[0].prepare(dataset->read(compared[0])) : random_inputs(plain),
      options.observer);
  result.float_cost = {float_bytes, latency[0]};
  result.quantized_cost = {onnx_size(graph_of(result.model)), latency[1]};
  return result;
}

}  // namespace octavo
