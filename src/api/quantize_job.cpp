#include "api/quantize_job.h"

#include <algorithm>
#include <array>

#include "api/internals.h"
#include "api/metric_factories.h"
#include "api/model_pair.h"
#include "api/timing.h"
#include "base/error.h"
#include "base/progress.h"
#include "data/content_key.h"
#include "eval/classification.h"
#include "formats/onnx/export.h"
#include "octavo/benchmark.h"
#include "octavo/preprocess.h"
#include "quant/words.h"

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
  try {
    evaluate(model, probe, {.metrics = options.metrics});
    return options.metrics;
  } catch (const Error& error) {
    const bool classifier = probe.label_kind() == LabelKind::kClass && class_count(outputs[0]) > 0;
    if (options.metrics || classifier || error.kind() == ErrorKind::kInternal) throw;
    warn(options.observer, fmt::format("the labels are not used: {}", error.what()));
    return std::vector<MetricFactory>();
  }
}

// The two take turns, so that a change in the machine's load or clock falls on both alike.
std::array<double, 2> median_latencies_ms(const std::array<CompiledModel, 2>& models,
                                          const std::vector<Tensor>& inputs,
                                          const Observer& observer) {
  constexpr int kTurns = 7;
  constexpr double kTurnSeconds = 0.005;
  constexpr int kMostRunsInTurn = 5;
  constexpr int kLeastTurns = 3;
  constexpr double kBudgetSeconds = 2;
  std::array requests = {InferRequest(models[0]), InferRequest(models[1])};
  Progress progress(observer, "timing", kTurns);
  for (auto& request : requests) request.run(inputs);
  std::array<std::vector<double>, 2> latencies;
  const Stopwatch total;
  for (int turn = 0; turn < kTurns; ++turn, progress.advance()) {
    if (turn >= kLeastTurns && total.seconds() > kBudgetSeconds) continue;
    for (size_t side = 0; side < 2; ++side) {
      const Stopwatch in_turn;
      for (int run = 0; run < kMostRunsInTurn && (run == 0 || in_turn.seconds() < kTurnSeconds);
           ++run) {
        const Stopwatch watch;
        requests[side].run(inputs);
        latencies[side].push_back(1000 * watch.seconds());
      }
    }
  }
  return {percentile(latencies[0], 50), percentile(latencies[1], 50)};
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
  for (const LayerDecision& layer : layers) {
    result.layers.push_back({layer.name, layer.op, share(layer.multiplications), layer.float_reason,
                             precision_of(layer, choices)});
  }
  result.int8_share = share(in_int8);
}

// Only those that can be left in float are of use to the reader.
Strings likely_layers(const ModelPair& models, const std::vector<QuantizedLayer>& layers,
                      const Dataset& dataset, const QuantizerOptions& options) {
  constexpr int64_t kSamples = 4;
  constexpr size_t kMostLayers = 3;
  std::vector<Sample> samples(std::min(kSamples, dataset.size()));
  for (int64_t i = 0; i < std::ssize(samples); ++i) samples[i] = dataset.read(i);
  std::vector<LayerCheck> checks =
      models.compare_layers(samples, {options.isa, options.threads, options.observer});
  std::erase_if(checks, [&](const LayerCheck& check) {
    const auto layer = std::ranges::find(layers, check.name, &QuantizedLayer::name);
    return layer == layers.end() || layer->precision == "fp32";
  });
  return likely_culprits(checks, kMostLayers);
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
                         std::optional<SampleSplit> split)
    : dataset_(dataset),
      options_(options),
      calibrator_(model, dataset, for_calibration(dataset, options), options.recipe,
                  /*fits_weights=*/true),
      metrics_(options.metrics) {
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
  calibrator_.screen()->read_all(tried, threads, options.observer);
  metrics_ = usable_metrics(
      reference(), *view_of(*dataset, calibrator_.screen()->extreme_labels(tried)), options);
  outliers_ = calibrator_.calibrate(split_);
  samples_ = calibrator_.samples(split_.calibration);

  const auto reused = std::ranges::count_if(split_.held_out, [&](int64_t index) {
    return !seen.empty() && std::ranges::binary_search(seen, content_key(*dataset, index));
  });
  if (reused == 0) return;
  warn(options.observer,
       fmt::format("the recipe's ranges were calibrated on {} of the {} held-out samples, which "
                   "flatters the comparison a little; give it fewer with 'calibrate --samples'",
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

QuantizeResult QuantizeJob::finish(QuantizedGraph quantized, const quant::Choices& choices,
                                   const Dataset* judged,
                                   const std::vector<MetricFactory>& more_metrics) const {
  const Model plain = calibrator_.model_of(std::move(quantized.graph));
  QuantizeResult result{
      .model = as_shipped(plain),
      .recipe = calibrator_.recipe(),
      .calibration_samples = std::ssize(split_.calibration),
      .held_out_samples = judged != nullptr ? judged->size() : std::ssize(split_.held_out),
      .held_out_indices = split_.held_out,
      .outliers = outliers_,
      .engine = options_.engine};
  describe_layers(quantized.layers, choices, result);
  result.notes = std::move(quantized.notes);

  const std::array models = {reference(), compile(as_fed(plain), options_.engine)};
  std::shared_ptr<Dataset> own;
  if (judged == nullptr && dataset_ != nullptr) {
    own = view_of(*dataset_, split_.held_out.empty() ? split_.calibration : split_.held_out);
    judged = own.get();
  }
  if (judged != nullptr) {
    std::vector<MetricFactory> metrics =
        metrics_.value_or(built_in_metrics(default_metrics(judged->label_kind())));
    metrics.insert(metrics.end(), more_metrics.begin(), more_metrics.end());
    result.evaluation = evaluate(models[1], *judged, {metrics, models[0], options_.observer});
    result.collapsed = has_collapsed(result.evaluation);
    if (result.collapsed) {
      result.suspects = likely_layers({plain, calibrator_.float_model()}, result.layers, *judged,
                                      quantizer_options());
    }
  }
  const auto latency = median_latencies_ms(
      models, judged != nullptr ? models[0].prepare(judged->read(0)) : random_inputs(plain),
      options_.observer);
  result.float_cost = {float_bytes_, latency[0]};
  result.quantized_cost = {onnx_size(graph_of(result.model)), latency[1]};
  return result;
}

}  // namespace octavo
