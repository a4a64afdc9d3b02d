#include "quant/network/reconstructed_network.h"

#include <algorithm>

#include "quant/placement/float_regions.h"
#include "quant/qdq/qdq_graph.h"
#include "quant/targets/target_profile.h"

namespace octavo {
namespace {

// Rounds to nearest. If the means of the im2col rows are known, the bias is then corrected so that
// the mean outputs are those that `wanted` returns.
QuantizedWeights nearest_with_means(const FloatWeights& floats, const WeightGrid& grid,
                                    float input_scale, std::span<const double> im2col_means,
                                    FunctionRef<std::vector<double>()> wanted) {
  QuantizedWeights integers = round_weights(floats, grid, input_scale);
  integers.stored = floats.layer.from_matrix(integers.matrix);
  if (im2col_means.empty()) return integers;
  std::vector<double> errors = wanted();
  std::ranges::transform(errors, mean_outputs(floats.layer, integers, im2col_means), errors.begin(),
                         std::minus());
  shift_bias(integers, errors);
  return integers;
}

}  // namespace

ReconstructedNetwork::ReconstructedNetwork(NetworkState state)
    : state_(std::move(state)), layers_(survey_layers(state_.graph).layers) {
  state_.weights.resize(layers_.size());
}

ReconstructedNetwork::ReconstructedNetwork(const ReconstructedNetwork& first,
                                           quant::Choices choices, ReconstructionSet set,
                                           const QuantizerOptions& options)
    : ReconstructedNetwork(first.state_) {
  state_.choices = std::move(choices);
  ThreadPool pool(options.threads);
  if (!set.inputs.empty()) {
    const PlacedNetwork placed = place_network(state_.graph, layers_, state_.choices);
    state_.weights = reconstruct_layers(placed, state_.choices, std::move(set), options, pool);
  } else if (set.shapes.empty()) {  // Otherwise memory ran short, and the first weights stay.
    pool.parallel_for(std::ssize(layers_), [&](int64_t i, int) {
      ReconstructedLayer& own = state_.weights[i];
      if (!own.integers.matrix) return;
      const FloatWeights floats = FloatWeights::of(state_.graph, layers_[i]);
      own.integers =
          nearest_with_means(floats, own.grid, own.integers.input_scale, own.im2col_means,
                             [&] { return mean_outputs(floats, own.im2col_means); });
    });
  }
}

QuantizedWeights ReconstructedNetwork::integers_for(size_t layer, const WeightGrid& grid,
                                                    float input_scale) const {
  const ReconstructedLayer& own = state_.weights[layer];
  const auto round_again = [&](float scale) {
    return nearest_with_means(
        FloatWeights::of(state_.graph, layers_[layer]), grid, scale, own.im2col_means,
        [&] { return mean_outputs(layers_[layer], own.integers, own.im2col_means); });
  };
  QuantizedWeights integers = own.integers;
  if (!integers.matrix || grid != own.grid) {
    // A variant is rounded for the original input scale, so that earlier builds cannot affect it.
    const float original = integers.matrix ? integers.input_scale : input_scale;
    const std::lock_guard lock(mutex_);
    QuantizedWeights& variant = variants_[{layer, grid}];
    if (!variant.matrix || variant.input_scale != original) variant = round_again(original);
    integers = variant;
  }
  return rescale_input(integers, input_scale) ? integers : round_again(input_scale);
}

QuantizedGraph ReconstructedNetwork::build(const quant::Choices& choices) const {
  const PlacedNetwork placed = place_network(state_.graph, layers_, choices);
  std::vector<QuantizedWeights> integers(layers_.size());
  QuantizedGraph result{.notes = state_.notes};
  for (size_t i = 0; i < layers_.size(); ++i) {
    const quant::LayerChoice& choice = placed.placement.layers[i];
    LayerDecision& decision = result.layers.emplace_back(
        describe_layer(state_.graph, *layers_[i].node, choice.reason, choice.precision));
    if (!state_.input_shapes.empty())
      decision.multiplications = layers_[i].multiplications(state_.input_shapes[i]);
    if (choice.precision != quant::Precision::kInt8) continue;
    const Quantizer& input = placed.quantizer_at(layers_[i].input());
    if (input.spec.bits > 8) {
      decision.float_reason = "its input has 16 bits, so it computes in float";
      decision.precision = quant::Precision::kFloat32;
    }
    const ReconstructedLayer& own = state_.weights[i];
    const int int16_depth =
        own.integers.matrix ? own.grid.int16_depth : profile_of(choices.target).default_int16_depth;
    integers[i] = integers_for(i, weight_grid(layers_[i], choice, choices.scheme, int16_depth),
                               scale_in_8_bits(input));
  }
  for (const auto* others : {&state_.float_products, &state_.body_layers})
    result.layers.insert(result.layers.end(), others->begin(), others->end());
  result.graph = build_qdq_graph(placed, integers).graph;
  std::ranges::move(describe_float_regions(result.graph), std::back_inserter(result.notes));
  return result;
}

ReconstructionSet ReconstructedNetwork::refitting_set(Samples samples,
                                                      const QuantizerOptions& options) const {
  // The numbers are small, because every candidate of a search pays for them.
  constexpr int64_t kSamples = 64;
  constexpr int64_t kSamplesForLargeMaps = 24;
  if (samples.count == 0) return {};
  samples.count = std::min(samples.count, kSamples);
  ThreadPool pool(options.threads);
  ReconstructionSet set = take_reconstruction_set(state_.graph, samples, options, pool);
  set.for_large_maps = kSamplesForLargeMaps;
  return set;
}

QuantizedGraph ReconstructedNetwork::build_tuned(const quant::Tuning& tuning,
                                                 const Samples& samples,
                                                 const QuantizerOptions& options) const {
  const quant::Choices tuned = with_tuning(state_.choices, tuning);
  if (!tuning.refit) return build(tuned);
  return ReconstructedNetwork(*this, tuned, refitting_set(samples, options), options).build(tuned);
}

}  // namespace octavo
