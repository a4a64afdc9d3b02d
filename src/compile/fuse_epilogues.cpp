#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dtype.h"
#include "compile/functions.h"
#include "compile/layer_parts.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"

namespace octavo {
namespace {

using engine::Layer;

// The layer that makes a value in float, for one reader only.
const Node* open_layer(Rewriter& r, ValueId id) {
  const Node* node = r.sole_producer<Layer>(id);
  if (node == nullptr || r.type(id).dtype != DType::kFloat32) return nullptr;
  r.set_node_name(node->name);
  return node;
}

// Nothing that is worked out from constant scales can go into such a layer.
bool finds_scales(const Node& layer) { return static_cast<bool>(layer.input(Layer::kSumScales)); }

bool linear(const Layer& layer) {
  return layer.activation.empty() && std::isinf(layer.low) && std::isinf(layer.high);
}

// Whether adding a constant to `output` adds the same to every pixel, and changes no shape.
bool fits_as_bias(const TensorType& constant, const TensorType& output) {
  const int64_t count = element_count(constant.shape());
  return constant.rank() <= output.rank() &&
         (count == 1 || (constant.dim(-1) == count && output.dim(-1) == count));
}

ValueIds fuse_sum(Rewriter& r, ValueId product, ValueId addend) {
  const Node* node = open_layer(r, product);
  if (node == nullptr || node->input(Layer::kResidual) || !r.type(product).has_rank()) return {};
  LayerParts parts(*node);
  if (!linear(parts.layer)) return {};
  if (is_real_constant(r.graph(), addend)) {
    if (node->input(Layer::kBias) || !fits_as_bias(r.type(addend), r.type(product))) return {};
    parts.set_bias(r, addend, r.type(product).dim(-1).value());
    return {parts.add_to(r)};
  }
  if (r.type(addend).dims != r.type(product).dims) return {};
  parts.set_residual(source_of(r.graph(), addend));
  return {parts.add_to(r)};
}

// The same where the layer's result is quantized first, and the other term is bytes too.
ValueIds fuse_rounded_sum(Rewriter& r, ValueId product, ValueId addend) {
  const Source own = source_of(r.graph(), product);
  const Source residual = source_of(r.graph(), addend);
  const Node* node = r.sole_producer<Layer>(own.value);
  if (node == nullptr || !own.quantized || !residual.quantized || !r.used_once(product) ||
      !r.type(product).has_rank() || r.type(addend).dims != r.type(product).dims)
    return {};
  LayerParts parts(*node);
  Layer& layer = parts.layer;
  const Quantizer written{DType::kUInt8, layer.ends.output_scale, layer.ends.output_zero_point};
  if (own.quantizer != written || !node->input(Layer::kWeightScales) || !layer.activation.empty() ||
      node->input(Layer::kResidual) || node->input(Layer::kMultipliers))
    return {};
  const auto level = [&](int64_t q) {
    return static_cast<float>(q - written.zero_point) * written.scale;
  };
  layer.inner_scale = written.scale;
  layer.inner_low = std::clamp(std::exchange(layer.low, Layer().low), level(0), level(255));
  layer.inner_high = std::clamp(std::exchange(layer.high, Layer().high), level(0), level(255));
  layer.ends = {layer.ends.input_scale, layer.ends.input_zero_point};
  parts.set_residual(residual);
  r.set_node_name(node->name);
  return {parts.add_to(r)};
}

ValueIds fuse_either_term(Rewriter& r, const Node& sum) {
  for (const auto fuse : {fuse_sum, fuse_rounded_sum}) {
    for (const size_t side : {0, 1}) {
      ValueIds fused = fuse(r, sum.inputs[side], sum.inputs[1 - side]);
      if (!fused.empty()) return fused;
    }
  }
  return {};
}

ValueIds fuse_activation(Rewriter& r, ValueId x, const UnaryFunction& function) {
  const Node* node = open_layer(r, x);
  if (node == nullptr) return {};
  LayerParts parts(*node);
  Layer& layer = parts.layer;
  if (function.name == "Clip") {
    layer.low = std::clamp(layer.low, function.alpha, function.beta);
    layer.high = std::clamp(layer.high, function.alpha, function.beta);
  } else if (linear(layer) && !finds_scales(*node)) {
    layer.activation = function.name;
    layer.alpha = function.alpha;
    layer.beta = function.beta;
  } else {
    return {};
  }
  return {parts.add_to(r)};
}

void quantize_output(engine::Ends& ends, const Quantizer& quantizer) {
  ends.output_dtype = DType::kUInt8;
  ends.output_scale = quantizer.scale;
  ends.output_zero_point = quantizer.zero_point;
}

template <class T>
ValueIds with_quantized_output(Rewriter& r, const Node& node, const Quantizer& quantizer) {
  T op = *node.op.as<T>();
  quantize_output(op.ends, quantizer);
  r.set_node_name(node.name);
  return {r.add(op, node.inputs)};
}

// A factor for each channel, which equalization leaves behind activations that it cannot cross.
ValueIds fuse_multipliers(Rewriter& r, const Node& product, const Quantizer& quantizer) {
  const size_t side = r.graph().constant(product.inputs[0]) != nullptr ? 1 : 0;
  const ValueId x = product.inputs[side];
  const Tensor* factors = r.graph().constant(product.inputs[1 - side]);
  const Node* node = factors != nullptr ? open_layer(r, x) : nullptr;
  if (node == nullptr || finds_scales(*node) || !r.type(x).has_rank() ||
      !fits_as_bias(type_of(*factors), r.type(x)))
    return {};
  LayerParts parts(*node);
  Layer& layer = parts.layer;
  if (!std::isinf(layer.low) || !std::isinf(layer.high)) {
    if (!layer.activation.empty()) return {};
    layer.activation = "Clip";
    layer.alpha = std::exchange(layer.low, Layer().low);
    layer.beta = std::exchange(layer.high, Layer().high);
  }
  Floats values = to_floats(*factors);
  values.resize(r.type(x).dim(-1).value(), float{values[0]});
  parts.inputs[Layer::kMultipliers] = r.floats(values);
  quantize_output(layer.ends, quantizer);
  return {parts.add_to(r)};
}

ValueIds fuse_quantizer(Rewriter& r, const Node& quantize) {
  const std::optional<Quantizer> quantizer = quantizer_of(r.graph(), quantize);
  const Node* node = r.graph().producer(quantize.inputs[0]);
  if (!quantizer || quantizer->dtype != DType::kUInt8 || node == nullptr ||
      !r.used_once(quantize.inputs[0]))
    return {};
  if (node->op.is<Layer>() && !finds_scales(*node))
    return with_quantized_output<Layer>(r, *node, *quantizer);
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

// A layer that gives bare sums has scales of 1, so a float output is their conversion.
ValueIds fuse_cast(Rewriter& r, const Node& cast) {
  const Node* node = r.sole_producer<Layer>(cast.inputs[0]);
  if (node == nullptr || r.type(cast.inputs[0]).dtype != DType::kInt32 ||
      r.type(cast.output()).dtype != DType::kFloat32)
    return {};
  LayerParts parts(*node);
  parts.layer.ends.output_dtype = DType::kFloat32;
  r.set_node_name(node->name);
  return {parts.add_to(r)};
}

// Dynamic quantization multiplies bare sums by scales that it has only just found.
ValueIds fuse_found_scales(Rewriter& r, ValueId sums, ValueId scales) {
  const Node* node = open_layer(r, sums);
  if (node == nullptr || r.graph().constant(scales) != nullptr || !r.type(scales).is_static() ||
      !r.type(sums).has_rank() || !fits_as_bias(r.type(scales), r.type(sums)))
    return {};
  LayerParts parts(*node);
  const auto is_one = [](float scale) { return scale == 1; };
  if (!node->input(Layer::kWeightScales) || node->input(Layer::kBias) ||
      node->input(Layer::kResidual) || finds_scales(*node) || !linear(parts.layer) ||
      !is_one(parts.layer.ends.input_scale) ||
      !std::ranges::all_of(r.graph().constant(node->inputs[Layer::kWeightScales])->values<float>(),
                           is_one))
    return {};
  parts.inputs[Layer::kSumScales] = scales;
  return {parts.add_to(r)};
}

ValueIds fuse_either_factor(Rewriter& r, const Node& product) {
  ValueIds fused = fuse_found_scales(r, product.inputs[0], product.inputs[1]);
  return fused.empty() ? fuse_found_scales(r, product.inputs[1], product.inputs[0]) : fused;
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    if (node.op.is<ops::Add>()) return fuse_either_term(r, node);
    if (node.op.is<ops::QuantizeLinear>()) return fuse_quantizer(r, node);
    if (node.op.is<ops::Cast>()) return fuse_cast(r, node);
    if (node.op.is<ops::Mul>()) {
      if (ValueIds fused = fuse_either_factor(r, node); !fused.empty()) return fused;
    }
    const std::optional<UnaryFunction> function = unary_function(graph, node);
    return function ? fuse_activation(r, node.inputs[0], *function) : ValueIds();
  });
}

}  // namespace octavo
