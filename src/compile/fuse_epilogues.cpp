// Fuses the nodes that follow a Conv or a Dense into its epilogue (runtime/epilogue.h).
#include <algorithm>

#include "base/dtype.h"
#include "compile/functions.h"
#include "compile/layer_builder.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "passes/match.h"

namespace octavo {
namespace {

using engine::Linear;
using Stage = engine::Epilogue::Stage;

// Whether an operand has one value, or one for each channel of `output`, and adds no axis to it.
bool is_per_channel(const TensorType& operand, const TensorType& output) {
  if (!operand.is_static() || !output.has_rank()) return false;
  const int64_t count = element_count(operand.shape());
  return operand.rank() <= output.rank() &&
         (count == 1 || (operand.dim(-1) == count && output.dim(-1) == count));
}

// Tries a fusion with each of a binary node's inputs as the layer's output.
ValueIds fuse_either_side(Rewriter& r, const Node& node,
                          ValueIds (*fuse)(Rewriter&, ValueId, ValueId)) {
  ValueIds fused = fuse(r, node.inputs[0], node.inputs[1]);
  return fused.empty() ? fuse(r, node.inputs[1], node.inputs[0]) : fused;
}

ValueIds fuse_bias_or_residual(Rewriter& r, ValueId y, ValueId addend) {
  const bool is_bias = is_real_constant(r.graph(), addend);
  auto layer = LayerBuilder::for_appending(r, y, is_bias ? Stage::kBias : Stage::kResidual);
  if (!layer) return {};
  if (is_bias) {
    if (!is_per_channel(r.type(addend), r.type(y))) return {};
    layer->set_bias(r, addend, r.type(y).dim(-1).value());
  } else {
    if (!passes::same_dims(r.graph(), y, addend)) return {};
    layer->set_residual(operand_of(r.graph(), addend));
  }
  return {layer->add_to(r)};
}

// The sum of an integer layer's quantized output and a quantized residual.
ValueIds fuse_requantized_residual(Rewriter& r, ValueId y, ValueId addend) {
  const Operand own = operand_of(r.graph(), y);
  const Operand residual = operand_of(r.graph(), addend);
  if (!own.is_quantized() || !residual.is_quantized() || !r.used_once(y) ||
      !passes::same_dims(r.graph(), y, addend))
    return {};
  auto layer = LayerBuilder::for_appending(r, own.value, Stage::kRequantizedResidual);
  if (!layer || !layer->is_integer() || layer->epilogue.output != own.quantizer) return {};
  engine::Epilogue& epilogue = layer->epilogue;
  const float min = own.quantizer.dequantize(own.quantizer.spec.min());
  const float max = own.quantizer.dequantize(own.quantizer.spec.max());
  epilogue.intermediate_scale = own.quantizer.scale;
  epilogue.intermediate_bounds = {std::clamp(epilogue.clamp.low, min, max),
                                  std::clamp(epilogue.clamp.high, min, max)};
  epilogue.clamp = {};
  epilogue.output = {};
  layer->set_residual(residual);
  return {layer->add_to(r)};
}

ValueIds fuse_activation(Rewriter& r, ValueId y, const kernels::Activation& activation) {
  const bool is_clamp = activation.function == kernels::Unary::kClip;
  auto layer = LayerBuilder::for_appending(r, y, is_clamp ? Stage::kClamp : Stage::kActivation);
  if (!layer) return {};
  if (is_clamp) {
    kernels::Bounds& clamp = layer->epilogue.clamp;
    clamp = {std::clamp(clamp.low, activation.alpha, activation.beta),
             std::clamp(clamp.high, activation.alpha, activation.beta)};
  } else {
    layer->epilogue.activation = activation;
  }
  return {layer->add_to(r)};
}

// A Mul by a constant for each channel, and the quantizer after it. Equalization leaves such a Mul
// behind an activation that its scales cannot pass through.
ValueIds fuse_multipliers(Rewriter& r, const Node& mul, const Quantizer& quantizer) {
  const size_t side = r.graph().constant(mul.inputs[0]) != nullptr ? 1 : 0;
  const ValueId y = mul.inputs[side];
  const Tensor* factors = r.graph().constant(mul.inputs[1 - side]);
  if (factors == nullptr || !is_per_channel(type_of(*factors), r.type(y))) return {};
  auto layer = LayerBuilder::for_appending(r, y, Stage::kMultipliers);
  if (!layer) return {};
  engine::Epilogue& epilogue = layer->epilogue;
  if (epilogue.has_clamp()) {
    epilogue.activation = {kernels::Unary::kClip, epilogue.clamp.low, epilogue.clamp.high};
    epilogue.clamp = {};
  }
  Floats values = to_floats(*factors);
  values.resize(r.type(y).dim(-1).value(), float{values[0]});
  layer->inputs[Linear::kMultipliers] = r.floats(values);
  epilogue.has_multipliers = true;
  epilogue.output = quantizer;
  return {layer->add_to(r)};
}

template <class T>
ValueIds with_quantized_output(Rewriter& r, const Node& node, const Quantizer& quantizer) {
  T op = *node.op.as<T>();
  op.output = quantizer;
  r.set_node_name(node.name);
  return {r.add(op, node.inputs)};
}

// Reductions, average pools and products of activations can write uint8 too.
ValueIds fuse_quantizer(Rewriter& r, const Node& quantize) {
  const ValueId y = quantize.inputs[0];
  const std::optional<Quantizer> quantizer = quantizer_of(r.graph(), quantize);
  const Node* node = r.graph().producer(y);
  if (!quantizer || quantizer->dtype() != DType::kUInt8 || node == nullptr || !r.used_once(y))
    return {};
  if (auto layer = LayerBuilder::for_appending(r, y, Stage::kQuantize)) {
    layer->epilogue.output = *quantizer;
    return {layer->add_to(r)};
  }
  if (node->op.is<ops::Mul>()) return fuse_multipliers(r, *node, *quantizer);
  if (node->op.is<engine::Reduce>())
    return with_quantized_output<engine::Reduce>(r, *node, *quantizer);
  if (node->op.is<engine::IntegerMatMul>())
    return with_quantized_output<engine::IntegerMatMul>(r, *node, *quantizer);
  const auto* pool = node->op.as<engine::Pool>();
  return pool != nullptr && pool->average
             ? with_quantized_output<engine::Pool>(r, *node, *quantizer)
             : ValueIds();
}

// A layer whose output is its int32 accumulators has scales of 1, so it can do a Cast to float32
// by writing float32 itself.
ValueIds fuse_cast(Rewriter& r, const Node& cast) {
  const ValueId y = cast.inputs[0];
  const Node* node = r.graph().producer(y);
  if (node == nullptr || engine::as_linear(node->op) == nullptr || !r.used_once(y) ||
      r.type(y).dtype != DType::kInt32 || r.type(cast.output()).dtype != DType::kFloat32)
    return {};
  LayerBuilder layer(*node);
  layer.epilogue.output = {};
  r.set_node_name(node->name);
  return {layer.add_to(r)};
}

// Dynamic quantization multiplies the accumulators by scales that it computes in each run.
ValueIds fuse_dynamic_scales(Rewriter& r, ValueId y, ValueId scales) {
  if (r.graph().constant(scales) != nullptr || !is_per_channel(r.type(scales), r.type(y)))
    return {};
  auto layer = LayerBuilder::for_appending(r, y, Stage::kDynamicScale);
  const auto is_one = [](float scale) { return scale == 1; };
  if (!layer || !layer->is_integer() || !is_one(layer->input.scale) ||
      !std::ranges::all_of(
          r.graph().constant(layer->inputs[Linear::kWeightScales])->values<float>(), is_one))
    return {};
  layer->inputs[Linear::kDynamicScales] = scales;
  layer->epilogue.has_dynamic_scale = true;
  return {layer->add_to(r)};
}

ValueIds fuse_into_layer(Rewriter& r, const Node& node) {
  if (node.op.is<ops::Add>()) {
    ValueIds fused = fuse_either_side(r, node, fuse_bias_or_residual);
    return fused.empty() ? fuse_either_side(r, node, fuse_requantized_residual) : fused;
  }
  if (node.op.is<ops::Mul>()) return fuse_either_side(r, node, fuse_dynamic_scales);
  if (node.op.is<ops::QuantizeLinear>()) return fuse_quantizer(r, node);
  if (node.op.is<ops::Cast>()) return fuse_cast(r, node);
  const std::optional<kernels::Activation> activation = unary_function(r.graph(), node);
  return activation ? fuse_activation(r, node.inputs[0], *activation) : ValueIds();
}

ValueIds fuse_concat(Rewriter& r, const Node& node) {
  const auto* concat = node.op.as<ops::Concat>();
  const TensorType whole = concat != nullptr ? r.type(node.output()) : TensorType();
  if (!whole.has_rank() || normalize_axis(concat->axis, whole.rank()) != whole.rank() - 1)
    return {};
  std::vector<std::pair<LayerBuilder, std::string>> layers;
  int64_t channels = 0;
  for (const ValueId input : node.inputs) {
    auto layer = LayerBuilder::for_appending(r, input, Stage::kConcat);
    if (!layer || !r.type(input).has_rank()) return {};
    layer->epilogue.concat_offset = channels;
    layers.emplace_back(*layer, r.graph().producer(input)->name);
    channels += r.type(input).dim(-1).value();
  }
  // Each layer takes the output of the one before it, and fills in its own channels in place.
  ValueId joined;
  for (auto& [layer, name] : layers) {
    layer.epilogue.concat_channels = channels;
    layer.inputs[Linear::kConcatenation] = joined;
    r.set_node_name(name);
    joined = layer.add_to(r);
  }
  return {joined};
}

}  // namespace

void fuse_epilogues(Graph& graph) { rewrite(graph, fuse_into_layer); }

void fuse_concats(Graph& graph) { rewrite(graph, fuse_concat); }

}  // namespace octavo
