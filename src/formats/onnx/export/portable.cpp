#include "formats/onnx/export/portable.h"

#include <numbers>

#include "base/dtype.h"
#include "formats/common/ops/array_ops.h"
#include "formats/onnx/export/plain_geometry.h"
#include "formats/onnx/term.h"
#include "ir/rewriter.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/resize.h"

namespace octavo::onnx {
namespace {

// Decomposes Gelu in the order of operations that runtimes recognise and fuse again.
Term gelu(Term x, const ops::Gelu& op) {
  if (op.approximate == "none") {
    return x * (emit(ops::Erf{}, {x / std::numbers::sqrt2}) + 1) * 0.5;
  }
  const Term cubic = x + emit(ops::Pow{}, {x, x.like(3)}) * 0.044715;
  const Term inner = cubic * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (emit(ops::Tanh{}, {inner}) + 1);
}

Term rms_normalization(Term x, Term scale, const ops::RMSNormalization& op) {
  const Ints axes = arrays::axis_range(op.axis < 0 ? op.axis : op.axis - x.rank(), 0);
  const Term wide = widened(x);
  const Term power = mean(emit(ops::Pow{}, {wide, wide.like(2)}), axes);
  return cast(wide / emit(ops::Sqrt{}, {power + op.epsilon}), scale.dtype()) * scale;
}

Term group_normalization(const Terms& inputs, const ops::GroupNormalization& op) {
  const Term x = inputs[0];
  const Term groups = x.ints({op.num_groups});
  const Term normal = emit(ops::InstanceNormalization{op.epsilon},
                           {reshape(x, Ints{0, op.num_groups, -1}), filled(groups, 1, x.dtype()),
                            filled(groups, 0, x.dtype())});
  return reshape(normal, shape_of(x)) * along_axis(inputs[1], 0, x.rank() - 1) +
         along_axis(inputs[2], 0, x.rank() - 1);
}

// Replaces output_dtype by a zero point of that type, which every opset understands.
Term quantize_linear(Terms inputs, ops::QuantizeLinear op) {
  inputs.resize(3);
  if (!inputs[2])
    inputs[2] = filled(shape_of(inputs[1]), 0, op.output_dtype.value_or(DType::kUInt8));
  op.output_dtype.reset();
  return emit(op, inputs);
}

Term decomposed(const Op& op, const Terms& inputs) {
  const Term x = inputs[0];
  if (const auto* swish = op.as<ops::Swish>()) return x * emit(ops::Sigmoid{}, {x * swish->alpha});
  if (op.is<ops::Mish>()) return x * emit(ops::Tanh{}, {emit(ops::Softplus{}, {x})});
  if (const auto* attributes = op.as<ops::Gelu>()) return gelu(x, *attributes);
  if (const auto* norm = op.as<ops::RMSNormalization>()) {
    if (norm->axis < 0 || x.type().has_rank()) return rms_normalization(x, inputs[1], *norm);
  }
  if (const auto* norm = op.as<ops::GroupNormalization>()) {
    if (x.type().has_rank() && x.rank() > 1) return group_normalization(inputs, *norm);
  }
  if (const auto* quantize = op.as<ops::QuantizeLinear>()) {
    if (quantize->output_dtype) return quantize_linear(inputs, *quantize);
  }
  return {};
}

bool is_weight(const Graph& graph, ValueId id) {
  const Node* stored = graph.produced_by<ops::DequantizeLinear>(id);
  return graph.constant(stored != nullptr ? stored->input(0) : id) != nullptr;
}

// Runtimes put a quantized Gemm on their integer kernels, but not a MatMul with an Add after it.
ValueIds dense_as_gemm(Rewriter& rewriter, const Node& add) {
  const Graph& graph = rewriter.graph();
  for (const size_t side : {0, 1}) {
    const Node* product = rewriter.sole_producer<ops::MatMul>(add.input(side));
    const ValueId bias = add.input(1 - side);
    if (product == nullptr || !is_weight(graph, product->input(1)) || !is_weight(graph, bias)) {
      continue;
    }
    const TensorType& x = graph.type(product->input(0));
    const TensorType& weights = graph.type(product->input(1));
    const TensorType& row = graph.type(bias);
    if (!is_float(x.dtype) || !x.has_rank() || x.rank() != 2 || weights.rank() != 2) continue;
    const int64_t columns = weights.shape()[1];
    if (row.shape() != Shape{columns} && row.shape() != Shape{1, columns}) continue;
    rewriter.set_node_name(product->name);
    return {rewriter.add(ops::Gemm{}, {product->input(0), product->input(1), bias})};
  }
  return {};
}

// Our operators take sizes and axes of any integer type, where ONNX's want int64.
bool wants_int64(const Op& op, size_t input) {
  if (op.is<ops::Reshape, ops::Expand, ops::Tile, ops::Squeeze, ops::Unsqueeze, ops::Split,
            ops::TopK, ops::GatherND, ops::ScatterND, ops::Trilu, ops::ReverseSequence>() ||
      op.name().starts_with("Reduce")) {
    return input == 1;
  }
  if (op.is<ops::Pad>()) return input == 1 || input == 3;
  if (op.is<ops::Slice>()) return input >= 1;
  return (op.is<ops::Resize>() && input == 3) || (op.is<ops::ConstantOfShape>() && input == 0);
}

ValueIds portable_form(Rewriter& rewriter, const Node& node) {
  if (node.op.is<ops::Add>()) return dense_as_gemm(rewriter, node);
  if (node.inputs.empty()) return {};
  Terms inputs;
  for (const ValueId id : node.inputs) {
    const Term input{&rewriter, id};
    inputs.push_back(id && wants_int64(node.op, inputs.size()) ? cast(input, DType::kInt64)
                                                               : input);
  }
  if (ids_of(inputs) != node.inputs) {
    return rewriter.add(node.op, ids_of(inputs), node.outputs.size());
  }
  const Term replacement = decomposed(node.op, inputs);
  return replacement ? ValueIds{replacement.id} : ValueIds{};
}

ValueIds plain_form(Rewriter& rewriter, const Node& node) {
  if (node.outputs.size() != 1) return {};
  Terms inputs;
  for (const ValueId id : node.inputs) inputs.push_back({&rewriter, id});
  const Term plain = with_plain_geometry(node.op, inputs);
  return plain ? ValueIds{plain.id} : ValueIds{};
}

}  // namespace

void make_portable(Graph& graph) {
  rewrite_bodies(graph, make_portable);
  rewrite(graph, portable_form);
  rewrite(graph, plain_form);
}

}  // namespace octavo::onnx
