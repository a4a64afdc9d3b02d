#include "quant/quantize_job.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/progress.h"
#include "bench/latency.h"
#include "data/datasets/content_key.h"
#include "eval/metric_factories.h"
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

// Tries the metrics before the long work. Labels that are not for this kind of model are no reason
// to refuse the data, unless a metric was asked for.
Metrics usable_metrics(const CompiledModel& model, const Dataset& probe,
                       const QuantizeOptions& options) {
  const Sample sample = probe.read(0);
  const auto outputs =
      at_place(probe.name(0), [&] { return InferRequest(model).run_sample(sample); });
  if (!options.metrics && probe.label_kind() == LabelKind::kNone) return std::nullopt;
  bool classifier = false;
  try {
    (void)labelled_for(model, probe, options.scoring);
    classifier = probe.label_kind() == LabelKind::kClass && class_count(outputs[0]) > 0;
    evaluate(model, probe, {.metrics = options.metrics, .scoring = options.scoring});
    return options.metrics;
  } catch (const Error& error) {
    if (options.metrics || classifier || error.kind() == ErrorKind::kInternal) throw;
    warn(options.observer, fmt::format("the labels are not used: {}", error.what()));
    return std::vector<MetricFactory>();
  }
}

std::string precision_of(const LayerDecision& layer, const quant::Choices& choices) {
  if (layer.float_reason.empty()) return "int8";
  const auto found = choices.layers.find(layer.name);
  if (found == choices.layers.end() || found->second.precision == quant::Precision::kInt8)
    return "fp32";
  // Another reason than the one given says that the choice could not be carried out.
  const quant::LayerChoice& chosen = found->second;
  const bool overruled = !chosen.reason.empty() && chosen.reason != layer.float_reason;
  return overruled ? "fp32" : std::string(quant::word_for(chosen.precision));
}

void describe_layers(const std::vector<LayerDecision>& layers, const quant::Choices& choices,
                     QuantizeResult& result) {
  int64_t total = 0;
  int64_t in_int8 = 0;
  for (const LayerDecision& layer : layers) {
    total += layer.multiplications;
    if (layer.float_reason.empty()) in_int8 += layer.multiplications;
  }
  const auto share = [&](int64_t part) {
    return total == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(total);
  };
  int64_t in_products = 0;
  for (const LayerDecision& layer : layers) {
    in_products += layer.has_weights ? 0 : layer.multiplications;
    if (!layer.has_weights) continue;
    result.layers.push_back({layer.name, layer.op, share(layer.multiplications), layer.float_reason,
                             precision_of(layer, choices)});
  }
  result.int8_share = share(in_int8);
  if (in_products == 0) return;
  result.notes.push_back(fmt::format(
      "Products of two activations, such as attention's, stay in float: {:.1f}% of the arithmetic.",
      share(in_products)));
}

// Enough to count flipped decisions, where that is cheap.
int64_t samples_for_trial(const std::vector<LayerDecision>& layers, QuantizeJob::Trial trial) {
  constexpr int64_t kMaxSamples = 256;
  const bool ranks = trial == QuantizeJob::Trial::kRanking;
  const int64_t min_samples = ranks ? 6 : 24;
  const int64_t budget = ranks ? 10'000'000'000 : 60'000'000'000;
  int64_t multiplications = 1;
  for (const LayerDecision& layer : layers) multiplications += layer.multiplications;
  return std::clamp(budget / multiplications, min_samples, kMaxSamples);
}

CalibrateOptions for_calibration(const Dataset* dataset, const QuantizeOptions& options) {
  if (options.samples < 1) fail("calibration needs at least one sample");
  const std::string& precision = options.settings.precision;
  const bool halves =
      !precision.empty() && quant::parse_precision(precision) == quant::Precision::kFloat16;
  if (dataset == nullptr && !options.recipe && !halves)
    fail("quantizing needs samples or a recipe");
  return {.settings = options.settings,
          .engine = options.engine,
          .memory_limit = options.memory_limit,
          .observer = options.observer};
}

}  // namespace

QuantizeJob::QuantizeJob(const Model& model, const Dataset* dataset, const QuantizeOptions& options,
                         std::optional<SampleSplit> split, Outliers policy, Work work)
    : dataset_(dataset),
      options_(options),
      calibrator_(model, dataset, for_calibration(dataset, options), options.recipe, work),
      metrics_(options.metrics),
      policy_(policy) {
  options_.recipe.reset();
  options_.engine = resolved(options.engine);
  options_.engine.threads = quantizer_options().threads;
  float_bytes_ = onnx_size(graph_of(as_shipped(calibrator_.float_model())));
  if (dataset == nullptr) return;

  std::span<const uint64_t> seen;
  if (options.recipe) seen = recipe().sample_keys;
  const int threads = options_.engine.threads;
  split_ = split ? std::move(*split)
                 : split_samples(*dataset, options.samples, threads, options.observer, seen);
  // A sample or a label that would fail the comparison is found before the long work.
  Ints tried = split_.held_out;
  if (tried.empty() || dataset->label_kind() == LabelKind::kClass)
    tried.insert(tried.end(), split_.calibration.begin(), split_.calibration.end());
  calibrator_.filter()->read_all(tried, threads, options.observer);
  metrics_ = usable_metrics(
      reference(), *view_of(*dataset, calibrator_.filter()->extreme_labels(tried)), options);
  if (metrics_ && metrics_->empty()) {
    unlabelled_ = without_labels({SharedSamples(), dataset});
    dataset_ = unlabelled_.get();
  }
  outliers_ = calibrator_.calibrate(split_, policy);
  samples_ = calibrator_.samples(split_.calibration);

  const auto reused = std::ranges::count_if(split_.held_out, [&](int64_t index) {
    return !seen.empty() && !outliers_.contains(index) &&
           std::ranges::binary_search(seen, content_key(*dataset, index));
  });
  if (reused == 0) return;
  warn(options.observer,
       fmt::format("the recipe's ranges were calibrated on {} of the {} held-out samples, which "
                   "flatters the comparison a little; calibrate it on fewer `samples`",
                   reused, split_.held_out.size()));
}

Model QuantizeJob::as_shipped(const Model& model) const {
  return options_.embed ? optimized(embed_image_options(model)) : model;
}

// Embedding comes after quantizing, so that it changes no weight. Tensors, unlike images, can be
// fed only to the model as it was before.
Model QuantizeJob::as_fed(const Model& plain) const {
  return calibrator_.takes_images() ? as_shipped(plain) : plain;
}

CompiledModel QuantizeJob::reference() const {
  return compile(as_fed(calibrator_.float_model()), options_.engine);
}

Model QuantizeJob::model_of(Graph quantized) const {
  return as_fed(calibrator_.model_of(std::move(quantized)));
}

// Outliers have far more variance than the other samples, and would hide a model that is wrong on
// all of those. So the others are also compared alone.
Evaluation QuantizeJob::compare(const std::array<CompiledModel, 2>& models, Ints indices,
                                const EvaluateOptions& options, Estimate estimate) const {
  // A streaming model takes its samples in the dataset's order.
  std::ranges::sort(indices);
  Evaluation evaluation = evaluate(models[1], *view_of(*dataset_, indices), options, estimate);
  const auto is_outlier = [&](int64_t index) { return outliers_.contains(index); };
  if (std::erase_if(indices, is_outlier) == 0 || indices.empty()) return evaluation;
  const EvaluateOptions unscored{std::vector<MetricFactory>(),
                                 models[0],
                                 {.progress = options.observer.progress},
                                 options.scoring};
  for (OutputComparison& output :
       evaluate(models[1], *view_of(*dataset_, indices), unscored, estimate).outputs) {
    output.condition += output.condition.empty() ? "without outliers" : ", without outliers";
    evaluation.outputs.push_back(std::move(output));
  }
  conclude(evaluation);
  return evaluation;
}

double QuantizeJob::search_margin_db(QuantizedGraph quantized, Trial trial,
                                     const CompiledModel& reference,
                                     const Observer& observer) const {
  Ints indices = split_.rest;
  indices.insert(indices.end(), split_.calibration.begin(), split_.calibration.end());
  indices.resize(std::min(std::ssize(indices), samples_for_trial(quantized.layers, trial)));
  for (const int64_t index : outliers_) {
    const bool is_free =
        policy_ == Outliers::kHoldOut || std::ranges::count(split_.held_out, index) == 0;
    if (is_free && std::ranges::count(indices, index) == 0) indices.push_back(index);
  }
  const std::array models = {reference,
                             compile(model_of(std::move(quantized.graph)), options_.engine)};
  return margin_db(compare(models, std::move(indices),
                           {metrics_, reference, observer, options_.scoring}, Estimate::kExact));
}

QuantizeResult QuantizeJob::finish(QuantizedGraph quantized, const quant::Choices& choices,
                                   const std::optional<Ints>& judged,
                                   const std::vector<MetricFactory>& more_metrics) const {
  const Model plain = calibrator_.model_of(std::move(quantized.graph));
  QuantizeResult result{.model = as_shipped(plain),
                        .recipe = calibrator_.recipe(),
                        .calibration_samples = std::ssize(split_.calibration),
                        .held_out_indices = judged.value_or(split_.held_out),
                        .engine = options_.engine,
                        .notes = calibrator_.notes(),
                        .scoring = options_.scoring};
  const Ints& held_out = result.held_out_indices;
  result.held_out_samples = std::ssize(held_out);
  for (const int64_t index : outliers_) {
    if (policy_ == Outliers::kHoldOut) result.outliers.push_back(dataset_->name(index));
  }
  std::ranges::move(quantized.notes, std::back_inserter(result.notes));
  describe_layers(quantized.layers, choices, result);

  const std::array models = {reference(), compile(as_fed(plain), options_.engine)};
  const Ints& compared = held_out.empty() ? split_.calibration : held_out;
  if (dataset_ != nullptr) {
    std::vector<MetricFactory> metrics =
        metrics_.value_or(built_in_metrics(default_metrics(dataset_->label_kind())));
    metrics.insert(metrics.end(), more_metrics.begin(), more_metrics.end());
    result.evaluation =
        compare(models, compared, {metrics, models[0], options_.observer, options_.scoring},
                Estimate::kLenient);
    result.collapsed = result.evaluation.collapsed;
  }
  const auto latency = median_latencies_ms(
      models,
      dataset_ != nullptr ? models[0].prepare(dataset_->read(compared[0])) : random_inputs(plain),
      options_.observer);
  result.float_cost = {float_bytes_, latency[0]};
  result.quantized_cost = {onnx_size(graph_of(result.model)), latency[1]};
  return result;
}

std::vector<tuning::FallbackLayer> integer_layers(const QuantizeResult& result) {
  std::vector<tuning::FallbackLayer> layers;
  for (const QuantizedLayer& layer : result.layers) {
    const bool is_listed = std::ranges::count(layers, layer.name, &tuning::FallbackLayer::name) > 0;
    if (layer.precision.starts_with("int") && !is_listed)
      layers.push_back({layer.name, layer.share});
  }
  return layers;
}

}  // namespace octavo
