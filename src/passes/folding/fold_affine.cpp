// Folding constant scales and shifts into the layer before them, or else into each other.
#include "base/dtype.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "passes/folding/affine.h"
#include "passes/folding/weights.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace octavo::passes {
namespace {

// Adds at most a Mul and an Add.
ValueId emit(Rewriter& r, const Affine& affine) {
  ValueId x = affine.x;
  const auto operand = [&](const std::vector<double>& values) {
    return r.constant(along_axis(values, affine.back.value_or(0), r.type(x).dtype));
  };
  if (affine.scales()) x = r.add(ops::Mul{}, {x, operand(affine.scale)});
  return affine.shifts() ? r.add(ops::Add{}, {x, operand(affine.shift)}) : x;
}

ValueId scaled(Rewriter& r, ValueId weight, const Affine& affine, int64_t back) {
  if (!affine.scales()) return weight;
  if (!is_weight(r.graph(), weight)) return {};
  return scale_weight(r, weight, along_axis(affine.scale, back, DType::kFloat64));
}

// The bias of a layer with `channels` outputs, after `affine`; `bias` may be left out.
ValueId folded_bias(Rewriter& r, ValueId bias, const Affine& affine, int64_t channels) {
  if (bias && r.type(bias).dims != Dims{channels}) return {};
  if (bias && !affine.shifts()) return scaled(r, bias, affine, 1);
  if (bias && r.graph().constant(bias) == nullptr) return {};
  std::vector<double> values =
      bias ? to_doubles(*r.graph().constant(bias)) : std::vector<double>(channels);
  for (int64_t c = 0; c < channels; ++c)
    values[c] = values[c] * affine.scale_at(c) + affine.shift_at(c);
  return r.constant(from_doubles(r.type(affine.x).dtype, {channels}, values));
}

// For a layer (x, weights, bias?), given its new weights.
ValueId rebuild(Rewriter& r, const Node& layer, ValueId weights, const Affine& affine,
                int64_t channels) {
  const bool has_bias = layer.input(2) || affine.shifts();
  const ValueId bias =
      weights && has_bias ? folded_bias(r, layer.input(2), affine, channels) : ValueId();
  if (!weights || (has_bias && !bias)) return {};
  r.set_node_name(layer.name);
  return r.add(layer.op, {layer.input(0), weights, bias});
}

// The weights are [in, out / group, kernel...], so an output channel depends on two of their axes.
ValueId scaled_transposed(Rewriter& r, ValueId weights, int64_t group, const Affine& affine) {
  const Shape shape = r.type(weights).shape();
  if (group == 1 || affine.scale.size() == 1)
    return scaled(r, weights, affine, std::ssize(shape) - 1);
  if (!is_weight(r.graph(), weights)) return {};
  std::vector<double> factors;
  for (int64_t in = 0; in < shape[0]; ++in) {
    const auto first = affine.scale.begin() + in / (shape[0] / group) * shape[1];
    factors.insert(factors.end(), first, first + shape[1]);
  }
  Shape spread = {shape[0], shape[1]};
  spread.resize(shape.size(), 1);
  return scale_weight(r, weights, Tensor::of(spread, factors));
}

ValueId into_convolution(Rewriter& r, const Node& conv, const Affine& affine) {
  const ValueId weights = conv.input(1);
  const int64_t rank = r.type(weights).rank();
  if (!affine.fits_axis(1, rank)) return {};
  const auto* transposed = conv.op.as<ops::ConvTranspose>();
  return rebuild(r, conv,
                 transposed != nullptr ? scaled_transposed(r, weights, transposed->group, affine)
                                       : scaled(r, weights, affine, rank),
                 affine, r.type(conv.output()).dim(1).value());
}

// A dense layer keeps its bias as an Add.
ValueId into_last_axis(Rewriter& r, const Node& layer, Affine affine) {
  const TensorType& weights = r.type(layer.input(1));
  if (affine.back.value_or(1) != 1 || weights.rank() != (layer.op.is<ops::MatMul>() ? 2 : 1))
    return {};
  if (weights.dim(-1) != r.type(layer.output()).dim(-1)) return {};
  const int64_t channels = weights.dim(-1).value();
  if (layer.op.is<ops::LayerNormalization>()) {
    return rebuild(r, layer, scaled(r, layer.input(1), affine, 1), affine, channels);
  }
  const ValueId new_weights = affine.scales() ? scaled(r, layer.input(1), affine, 1) : ValueId();
  if (!new_weights) return {};
  r.set_node_name(layer.name);
  const ValueId product = r.add(layer.op, {layer.input(0), new_weights});
  if (affine.shift.size() == 1) affine.shift.resize(channels, affine.shift_at(0));
  return emit(r, {product, 1, {1}, affine.shift});
}

ValueId into_layer(Rewriter& r, const Affine& affine) {
  const Node* layer = r.sole_producer<ops::Conv, ops::ConvTranspose, ops::MatMul,
                                      ops::LayerNormalization, ops::RMSNormalization>(affine.x);
  if (layer == nullptr || layer->outputs.size() != 1 || !r.type(layer->input(1)).is_static())
    return {};
  // A tiny file can declare huge dimensions for empty or computed weights, but a bias would have to
  // be allocated.
  constexpr int64_t kMaxComputed = 1 << 24;
  const int64_t count = element_count(r.type(layer->input(1)).shape());
  if (count == 0 || (count > kMaxComputed && !is_weight(r.graph(), layer->input(1)))) return {};
  if (layer->op.is<ops::Conv, ops::ConvTranspose>()) return into_convolution(r, *layer, affine);
  return into_last_axis(r, *layer, affine);
}

// Folds into a dense layer behind a reshape that keeps the last axis. Exporters flatten a sequence
// in that way for a batch normalization of its tokens.
ValueId into_reshaped_layer(Rewriter& r, Affine affine) {
  const Node* view = r.graph().producer(affine.x);
  if (view == nullptr || !view->op.is_view() || !r.used_once(affine.x) ||
      r.type(affine.x).dims.value_or(Dims()).empty() ||
      r.type(view->input(0)).dims.value_or(Dims()).empty() ||
      r.graph().produced_by<ops::MatMul>(view->input(0)) == nullptr ||
      r.type(view->input(0)).dim(-1) != r.type(affine.x).dim(-1))
    return {};
  affine.x = view->input(0);
  ValueIds inputs = view->inputs;
  inputs[0] = into_layer(r, affine);
  if (!inputs[0]) return {};
  r.set_node_name(view->name);
  return r.add(view->op, inputs);
}

// Folds a quantized bias into a convolution that has none.
ValueId adopt_quantized_bias(Rewriter& r, const Node& node) {
  const Node* conv = r.sole_producer<ops::Conv, ops::ConvTranspose>(node.input(0));
  if (!node.op.is<ops::Add>() || conv == nullptr || conv->input(2) ||
      !is_weight(r.graph(), node.input(1)) || !r.type(conv->output()).has_rank()) {
    return {};
  }
  const TensorType& output = r.type(conv->output());
  Dims per_channel(output.rank() - 1, 1);
  per_channel[0] = output.dim(1);
  if (r.type(node.input(1)).dims != per_channel) return {};
  const ValueId bias = reshape_weight(r, node.input(1), {output.dim(1).value()});
  r.set_node_name(conv->name);
  return bias ? r.add(conv->op, {conv->input(0), conv->input(1), bias}) : ValueId();
}

// Arithmetic on a shape is often followed by Floor, which would magnify another rounding.
bool computes_on_shapes(const Graph& graph, ValueId x) {
  const TensorType& type = graph.type(x);
  return type.has_rank() && type.rank() < 2 && graph.produced_by<ops::Cast>(x) != nullptr;
}

}  // namespace

ValueIds fold_affine(Rewriter& r, const Node& node) {
  std::optional<Affine> run = affine_of(r.graph(), node);
  if (!run) return replacement(adopt_quantized_bias(r, node));
  int length = 1;
  for (; r.used_once(run->x) && r.graph().producer(run->x) != nullptr; ++length) {
    const std::optional<Affine> inner = affine_of(r.graph(), *r.graph().producer(run->x));
    std::optional<Affine> longer = inner ? compose(*run, *inner) : std::nullopt;
    if (!longer) break;
    run = std::move(longer);
  }
  if (const ValueId folded = into_layer(r, *run)) return {folded};
  if (const ValueId folded = into_reshaped_layer(r, *run)) return {folded};
  const bool shorter =
      int{run->scales()} + int{run->shifts()} < length && !computes_on_shapes(r.graph(), run->x);
  return shorter || node.op.is<ops::BatchNormalization>() ? ValueIds{emit(r, *run)} : ValueIds();
}

}  // namespace octavo::passes
