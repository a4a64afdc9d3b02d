#include "compile/quantizers.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "ops/vision/resize.h"

namespace octavo {
namespace {

bool all_constant(const Graph& graph, const ValueIds& ids, size_t first) {
  return std::all_of(ids.begin() + static_cast<int64_t>(first), ids.end(),
                     [&](ValueId id) { return !id || graph.constant(id) != nullptr; });
}

}  // namespace

std::optional<Quantizer> quantizer_of(const Graph& graph, const Node& node, size_t bytes) {
  if (!node.op.is<ops::QuantizeLinear, ops::DequantizeLinear>() ||
      !all_constant(graph, node.inputs, 1)) {
    return std::nullopt;
  }
  const bool quantizes = node.op.is<ops::QuantizeLinear>();
  const DType real = graph.type(quantizes ? node.inputs[0] : node.output()).dtype;
  const DType stored = graph.type(quantizes ? node.output() : node.inputs[0]).dtype;
  const Tensor& scale = *graph.constant(node.inputs[1]);
  const Tensor* zero_point = graph.constant(node.input(2));
  if (real != DType::kFloat32 || size_of(stored) != bytes || scale.size() != 1 ||
      (zero_point != nullptr && zero_point->size() != 1)) {
    return std::nullopt;
  }
  const Quantizer quantizer{stored, static_cast<float>(scalar_of(scale)),
                            zero_point != nullptr ? to_ints(*zero_point).at(0) : 0};
  // Fusions rely on quantizing being a rising function, and on dividing by the scale.
  return std::isnormal(quantizer.scale) && quantizer.scale > 0 ? std::optional(quantizer)
                                                               : std::nullopt;
}

Operand operand_of(const Graph& graph, ValueId real) {
  const Node* node = graph.produced_by<ops::DequantizeLinear>(real);
  const std::optional<Quantizer> quantizer = node ? quantizer_of(graph, *node) : std::nullopt;
  if (!quantizer || quantizer->dtype() != DType::kUInt8) return {real};
  return {node->inputs[0], *quantizer};
}

std::optional<QuantizedConstant> quantized_constant(const Graph& graph, ValueId real,
                                                    int64_t axis) {
  const Node* node = graph.produced_by<ops::DequantizeLinear>(real);
  if (node == nullptr || !is_real_constant(graph, real)) return std::nullopt;
  const auto& op = *node->op.as<ops::DequantizeLinear>();
  const TensorType& type = graph.type(real);
  if (op.block_size != 0 || type.rank() == 0) return std::nullopt;
  ChannelQuantizer stored{QuantSpec(graph.type(node->inputs[0]).dtype).per_axis(axis),
                          to_floats(*graph.constant(node->inputs[1])),
                          {0}};
  if (const Tensor* zero_points = graph.constant(node->input(2)))
    stored.zero_points = to_ints(*zero_points);
  if (stored.scales.empty() || stored.zero_points.empty()) return std::nullopt;
  if ((stored.scales.size() > 1 || stored.zero_points.size() > 1) &&
      normalize_axis(op.axis, type.rank()) != normalize_axis(axis, type.rank())) {
    return std::nullopt;
  }
  stored.scales.resize(type.dim(axis).value(), float{stored.scales[0]});
  stored.zero_points.resize(stored.scales.size(), int64_t{stored.zero_points[0]});
  return QuantizedConstant{node->inputs[0], std::move(stored)};
}

bool is_real_constant(const Graph& graph, ValueId id) {
  if (graph.type(id).dtype != DType::kFloat32) return false;
  const Node* node = graph.produced_by<ops::DequantizeLinear>(id);
  return graph.constant(id) != nullptr || (node != nullptr && all_constant(graph, node->inputs, 0));
}

Tensor real_constant(const Graph& graph, ValueId id) {
  if (const Tensor* constant = graph.constant(id)) return *constant;
  return dequantize_constants(graph, *graph.producer(id));
}

Tensor dequantize_constants(const Graph& graph, const Node& node) {
  std::vector<Tensor> inputs;
  for (const ValueId input : node.inputs)
    inputs.push_back(input ? *graph.constant(input) : Tensor());
  return evaluate(node.op, inputs)[0];
}

bool only_selects(const Graph& graph, const Node& node) {
  if (const auto* resize = node.op.as<ops::Resize>()) {
    return resize->mode == "nearest" &&
           resize->coordinate_transformation_mode != "tf_crop_and_resize";
  }
  if (node.op.is<ops::Pad>()) {
    const Tensor* value = graph.constant(node.input(2));
    return !node.input(2) || (value != nullptr && value->size() == 1 && scalar_of(*value) == 0);
  }
  if (node.op.is<ops::MaxPool>()) return node.outputs.size() == 1;
  return node.op.movement() != Movement::kNone;
}

}  // namespace octavo
