// Moves work out of the way of engine::PixelShuffle, so that it is one copy of long runs.
#include "base/dtype.h"
#include "base/strided_copy.h"
#include "compile/functions.h"
#include "compile/layer_builder.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/elementwise.h"
#include "ops/nn/quantization.h"
#include "ops/operands.h"
#include "passes/match.h"

namespace octavo {
namespace {

using engine::Linear;
using engine::PixelShuffle;

// An activation or a quantizer goes before the shuffle, where a layer's epilogue can take it.
ValueIds absorb_follower(Rewriter& r, const Node& node) {
  const Node* shuffle = r.sole_producer<PixelShuffle>(node.input(0));
  if (shuffle == nullptr) return {};
  PixelShuffle op = *shuffle->op.as<PixelShuffle>();
  ValueIds inputs = node.inputs;
  inputs[0] = shuffle->inputs[0];
  if (!op.channels_first &&
      passes::transpose_perm(r.graph(), &node) == to_channels_first(std::ssize(op.block) + 2)) {
    op.channels_first = true;
  } else if (unary_function(r.graph(), node) ||
             (node.op.is<ops::QuantizeLinear>() && quantizer_of(r.graph(), node))) {
    inputs[0] = r.add(node.op, inputs);
  } else {
    return {};
  }
  r.set_node_name(shuffle->name);
  return {r.add(op, {inputs[0]})};
}

// Reorders the output channels of the convolution before, so that each pixel's are adjacent.
ValueIds reorder_channels(Rewriter& r, const Node& node) {
  const auto* shuffle = node.op.as<PixelShuffle>();
  if (shuffle == nullptr || shuffle->channels_first || !shuffle->block_last) return {};
  const Node* conv = r.sole_producer<engine::Conv>(node.inputs[0]);
  if (conv == nullptr) return {};
  LayerBuilder layer(*conv);
  if (layer.conv->group != 1 || !layer.conv->constant_weights || layer.epilogue.has_residual ||
      layer.epilogue.has_dynamic_scale)
    return {};
  const int64_t channels = r.type(conv->output()).dim(-1).value();
  const int64_t area = element_count(shuffle->block);
  const Ints order =
      to_ints(transposed(Tensor::of({channels / area, area}, iota(channels)), {1, 0}));
  for (const size_t input : {Linear::kWeights, Linear::kBias, Linear::kWeightScales,
                             Linear::kWeightZeroPoints, Linear::kMultipliers}) {
    if (const Tensor* values = r.graph().constant(layer.inputs[input]))
      layer.inputs[input] = r.constant(ops::take(*values, 0, order));
  }
  r.set_node_name(conv->name);
  const ValueId reordered = layer.add_to(r);
  r.set_node_name(node.name);
  return {r.add(PixelShuffle{shuffle->block}, {reordered})};
}

}  // namespace

void hoist_over_pixel_shuffles(Graph& graph) { rewrite(graph, absorb_follower); }

void reorder_for_pixel_shuffles(Graph& graph) { rewrite(graph, reorder_channels); }

}  // namespace octavo
