#include "quant/fitted_network.h"

#include <algorithm>

#include "base/error.h"
#include "quant/bodies.h"
#include "quant/equalization/equalize.h"
#include "quant/placement/float_products.h"
#include "quant/placement/float_regions.h"
#include "quant/qdq/embedding_tables.h"
#include "quant/qdq/qdq_graph.h"
#include "quant/qdq/schemes.h"
#include "quant/weights/accumulation_budget.h"
#include "quant/weights/headroom.h"

namespace octavo {
namespace {

using quant::LayerChoice;
using quant::Precision;
using quant::Target;

WeightGrid grid_for(const WeightedLayer& layer, const LayerChoice& choice, quant::Scheme scheme,
                    int measured_span) {
  const int span = choice.span == LayerChoice::kMeasuredSpan ? measured_span : choice.span;
  return {std::min(span, longest_span(layer)), choice.per_channel,
          scheme == quant::Scheme::kPowerOfTwo, choice.weight_limit};
}

// Pairs with headroom keep any x86 runtime from saturating. A GPU sums in 32 bits.
int first_span(Target target) { return target == Target::kTensorRt ? 0 : 1; }

// If there are patch means, the bias makes the mean outputs on them what `wanted` gives.
QuantizedWeights nearest_with_means(const FloatWeights& floats, const WeightGrid& grid,
                                    float input_scale, std::span<const double> im2col_means,
                                    FunctionRef<std::vector<double>()> wanted) {
  QuantizedWeights integers = round_weights(floats, grid, input_scale);
  integers.stored = floats.layer.from_matrix(integers.matrix);
  if (im2col_means.empty()) return integers;
  std::vector<double> gaps = wanted();
  std::ranges::transform(gaps, mean_outputs(floats.layer, integers, im2col_means), gaps.begin(),
                         std::minus());
  shift_bias(integers, gaps);
  return integers;
}

}  // namespace

FittedNetwork::FittedNetwork(const Graph& graph, quant::Choices choices, const Samples& samples,
                             const QuantizerOptions& options)
    : graph_(graph), choices_(std::move(choices)) {
  in_bodies_ = quantize_bodies(graph_, choices_, samples, options);
  notes_ = store_tables(graph_, choices_, samples, options);
  survey_ = survey_layers(graph_);
  const auto integer = [](const LayerDecision& layer) { return layer.float_reason.empty(); };
  if (survey_.layers.empty() && std::ranges::any_of(survey_.others, integer))
    fail("the model is quantized already; start from its float original");
  float_products_ = count_float_products(graph_, survey_, samples);
  keep_dead_layers_in_float();
  fits_.resize(survey_.layers.size());
  if (samples.count == 0 || survey_.layers.empty()) return;
  ThreadPool pool(options.threads);
  ReconstructionSet set = take_reconstruction_set(graph_, samples, options, pool);
  shapes_ = set.shapes;
  if (set.inputs.empty()) return;
  equalize_channels(graph_, choices_, set.samples(), options, pool);
  survey_ = survey_layers(graph_);
  fit(std::move(set), options, pool);
}

FittedNetwork::FittedNetwork(const FittedNetwork& first, quant::Choices choices,
                             ReconstructionSet set, const QuantizerOptions& options)
    : graph_(first.graph_),
      choices_(std::move(choices)),
      notes_(first.notes_),
      in_bodies_(first.in_bodies_),
      float_products_(first.float_products_),
      survey_(survey_layers(graph_)),
      shapes_(first.shapes_),
      fits_(first.fits_) {
  ThreadPool pool(options.threads);
  if (!set.shapes.empty()) {
    if (!set.inputs.empty()) fit(std::move(set), options, pool);
    return;
  }
  pool.parallel_for(std::ssize(fits_), [&](int64_t i, int) {
    ReconstructedLayer& fit = fits_[i];
    if (!fit.integers.matrix) return;
    const FloatWeights floats = FloatWeights::of(graph_, survey_.layers[i]);
    fit.integers = nearest_with_means(floats, fit.grid, fit.integers.input_scale, fit.im2col_means,
                                      [&] { return mean_outputs(floats, fit.im2col_means); });
  });
}

std::vector<Quantizer> FittedNetwork::quantizers_for(const Placement& placement,
                                                     const quant::Choices& choices) const {
  std::vector<Quantizer> quantizers;
  for (const quant::TensorChoice& range : group_choices(graph_, survey_.layers, placement, choices))
    quantizers.push_back(quant::quantizer_for(range, choices.scheme));
  return quantizers;
}

// Any range for an input that was always zero would be a guess.
void FittedNetwork::keep_dead_layers_in_float() {
  for (const WeightedLayer& layer : survey_.layers) {
    const auto range = choices_.tensors.find(graph_.value(layer.input()).name);
    if (range == choices_.tensors.end() || range->second.low != 0 || range->second.high != 0)
      continue;
    LayerChoice& choice = choices_.layers[layer.node->name];
    if (!is_integer(choice.precision)) continue;
    choice.precision = Precision::kFloat32;
    choice.reason = "its input was zero on every calibration sample, so it has no range";
  }
}

void FittedNetwork::fit(ReconstructionSet set, const QuantizerOptions& options, ThreadPool& pool) {
  const std::vector<WeightedLayer>& layers = survey_.layers;
  const Placement placement = place_quantizers(graph_, layers, choices_);
  const auto ranges = group_choices(graph_, layers, placement, choices_);
  ReconstructionRequest request{graph_,    layers,
                                placement, quantizers_for(placement, choices_),
                                {},        lagrange_weights(layers, shapes_)};
  for (size_t i = 0; i < layers.size(); ++i) {
    const LayerChoice& choice = placement.layers[i];
    request.grids.push_back(
        grid_for(layers[i], choice, choices_.scheme, first_span(choices_.target)));
    if (choice.precision != Precision::kInt8) continue;
    const size_t group = placement.points.at(layers[i].input()).group;
    if (choices_.target != Target::kOctavo || choice.span != LayerChoice::kMeasuredSpan ||
        ranges[group].bits > 8)
      request.worths[i] = 0;
  }
  fits_ = reconstruct_layers(request, std::move(set), options, pool);
  for (size_t i = 0; i < layers.size(); ++i) {
    if (fits_[i].integers.matrix) choices_.layers[layers[i].node->name].span = fits_[i].grid.span;
  }
}

QuantizedWeights FittedNetwork::round_again(size_t index, const WeightGrid& grid,
                                            float input_scale) const {
  const WeightedLayer& layer = survey_.layers[index];
  const ReconstructedLayer& fit = fits_[index];
  return nearest_with_means(FloatWeights::of(graph_, layer), grid, input_scale, fit.im2col_means,
                            [&] { return mean_outputs(layer, fit.integers, fit.im2col_means); });
}

QuantizedWeights FittedNetwork::integers_for(size_t layer, const WeightGrid& grid,
                                             float input_scale) const {
  QuantizedWeights integers = fits_[layer].integers;
  if (!integers.matrix || grid != fits_[layer].grid) {
    // It is made for the settled range, so that what was built before makes no difference.
    const float settled = integers.matrix ? integers.input_scale : input_scale;
    const std::lock_guard lock(mutex_);
    QuantizedWeights& variant = variants_[{layer, grid}];
    if (!variant.matrix || variant.input_scale != settled)
      variant = round_again(layer, grid, settled);
    integers = variant;
  }
  return rescale_input(integers, input_scale) ? integers : round_again(layer, grid, input_scale);
}

QuantizedGraph FittedNetwork::build(const quant::Choices& choices) const {
  const std::vector<WeightedLayer>& layers = survey_.layers;
  const Placement placement = place_quantizers(graph_, layers, choices);
  const std::vector<Quantizer> quantizers = quantizers_for(placement, choices);
  std::vector<QuantizedWeights> integers(layers.size());
  QuantizedGraph result{.notes = notes_};
  for (size_t i = 0; i < layers.size(); ++i) {
    const Node& node = *layers[i].node;
    const LayerChoice& choice = placement.layers[i];
    result.layers.push_back({node.name, std::string(node.op.name()),
                             shapes_.empty() ? estimate_multiplications(graph_, node)
                                             : layers[i].multiplications(shapes_[i]),
                             choice.precision == Precision::kInt8 ? "" : choice.reason});
    if (choice.precision != Precision::kInt8) continue;
    if (size_of(quantizers[placement.points.at(layers[i].input()).group].dtype()) > 1)
      result.layers.back().float_reason = "its input has 16 bits, so it computes in float";
    const int span = fits_[i].integers.matrix ? fits_[i].grid.span : first_span(choices.target);
    integers[i] =
        integers_for(i, grid_for(layers[i], choice, choices.scheme, span),
                     byte_scale(quantizers[placement.points.at(layers[i].input()).group]));
  }
  result.layers.insert(result.layers.end(), float_products_.begin(), float_products_.end());
  result.layers.insert(result.layers.end(), in_bodies_.begin(), in_bodies_.end());
  result.graph = build_qdq_graph(graph_, layers, placement, quantizers, integers).graph;
  std::ranges::move(describe_float_regions(result.graph), std::back_inserter(result.notes));
  return result;
}

}  // namespace octavo
