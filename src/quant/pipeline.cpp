// Post-training quantization, from start to end. Each stage is one call into a folder, and takes
// only what the stages before it returned. docs/internals/quantization.md explains them all.
#include "quant/pipeline.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "quant/bodies/bodies.h"
#include "quant/embeddings/embedding_tables.h"
#include "quant/equalization/equalize.h"
#include "quant/network/shared_pass.h"
#include "quant/placement/float_regions.h"
#include "quant/recipe/settings.h"
#include "quant/recipe/words.h"
#include "quant/verdict/float_fallback.h"

namespace octavo {

// Part 1, from a model and samples to a range for each tensor.
CalibratedModel calibrate_model(const Model& model, const Dataset* dataset,
                                const QuantizeOptions& options, Work work, Outliers policy,
                                std::optional<SampleSplit> split, SharedPass* shared) {
  if (options.samples < 1) fail("calibration needs at least one sample");
  const std::string& precision = options.settings.precision;
  const bool is_fp16 =
      !precision.empty() && quant::parse_precision(precision) == quant::Precision::kFloat16;
  if (dataset == nullptr && !options.recipe && !is_fp16)
    fail("quantizing needs samples or a recipe");

  PreparedModel source = prepare_model(
      model, dataset, {0, options.settings, options.engine, options.memory_limit, options.observer},
      options.recipe, work);
  quant::Recipe recipe = start_recipe(source, options.settings, options.recipe);
  ComparisonSetup comparison = set_up_comparison(source, options);
  CalibrationSet calibration;
  if (dataset != nullptr) {
    const auto filter = std::make_shared<OutlierFilter>(source.graph, *dataset);
    if (!split)
      split = split_samples(*dataset, options.samples, source.options.threads, options.observer,
                            recipe.sample_keys);
    add_dataset(source, *filter, *split, comparison);
    calibration = collect_statistics(source, filter, std::move(*split), policy, recipe, shared);
  }
  Recipe ranges = select_ranges(std::move(recipe), source.options.threads);
  return {std::move(source), std::move(ranges), std::move(calibration), std::move(comparison)};
}

// Part 2, from a float graph and its ranges to integer weights. The bodies of If, Loop and Scan and
// the trials of float fallback go through it too.
static NetworkState run_network_stages(NetworkState state, const Samples& samples,
                                       const QuantizerOptions& options, SharedPass shared) {
  Graph& graph = state.graph;
  quant::Choices& choices = state.choices;
  state.body_layers = quantize_bodies(graph, choices, samples, options);
  Strings notes = quantize_embedding_tables(graph, choices, samples, options);
  if (!notes.empty()) shared = {};  // A table may have changed, and the values after it.
  std::ranges::move(notes, std::back_inserter(state.notes));
  const LayerSurvey survey = survey_layers(graph);
  refuse_if_quantized(survey);
  state.float_products = count_float_products(graph, survey, samples);
  keep_dead_layers_in_float(graph, survey.layers, choices);
  if (samples.count == 0 || survey.layers.empty()) return state;

  ThreadPool pool(options.threads);
  ReconstructionSet set =
      shared.set ? std::move(*shared.set) : take_reconstruction_set(graph, samples, options, pool);
  state.input_shapes = set.shapes;
  if (set.inputs.empty()) return state;
  equalize_channels(graph, choices, set.samples(), options, pool, std::move(shared.observations));
  const std::vector<WeightedLayer> layers = survey_layers(graph).layers;
  const PlacedNetwork placed = place_network(graph, layers, choices);
  state.weights = reconstruct_layers(placed, choices, std::move(set), options, pool);
  return state;
}

ReconstructedNetwork::ReconstructedNetwork(const Graph& graph, quant::Choices choices,
                                           const Samples& samples, const QuantizerOptions& options,
                                           SharedPass* shared)
    : ReconstructedNetwork(
          run_network_stages({graph, std::move(choices)}, samples, options,
                             shared != nullptr ? std::exchange(*shared, {}) : SharedPass())) {}

// The whole pipeline: part 1, part 2, the QDQ graph, the verdict, and the remedies for a poor one.
static QuantizeResult run_pipeline(const Model& model, const Dataset* dataset,
                                   const QuantizeOptions& options, Outliers policy) {
  SharedPass shared;
  const CalibratedModel calibrated =
      calibrate_model(model, dataset, options, Work::kQuantizing, policy, {}, &shared);
  const quant::Recipe& recipe = contents_of(calibrated.recipe);
  const Samples& samples = calibrated.calibration.samples;
  const ReconstructedNetwork network(calibrated.source.graph, recipe.choices, samples,
                                     calibrated.source.options, &shared);
  QuantizedGraph qdq = network.build_tuned(recipe.tuning, samples, calibrated.source.options);
  QuantizeResult result = compare_with_float(calibrated, std::move(qdq));

  // Outliers that the model gets wrong may be a heavy tail, rather than damaged samples.
  if (is_poor(result) && !result.outliers.empty() && !options.recipe) {
    QuantizeResult retry = run_pipeline(model, dataset, options, Outliers::kCalibrate);
    retry.notes.insert(retry.notes.begin(),
                       fmt::format("The ranges cover the outliers after all ({} samples), because "
                                   "the model was wrong on them otherwise.",
                                   result.outliers.size()));
    if (!is_poor(retry)) return retry;
  }
  return with_float_fallback(calibrated, network, std::move(result));
}

QuantizeResult quantize(const Model& model, const Dataset& dataset,
                        const QuantizeOptions& options) {
  return run_pipeline(model, &dataset, options, Outliers::kHoldOut);
}

QuantizeResult quantize(const Model& model, const QuantizeOptions& options) {
  return run_pipeline(model, nullptr, options, Outliers::kHoldOut);
}

}  // namespace octavo
