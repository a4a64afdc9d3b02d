#include "passes/match.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ops/elementwise/activation.h"
#include "ops/nn/quantization.h"
#include "ops/operands.h"
#include "ops/registry.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"

namespace octavo::passes {
namespace {

std::string_view family_of(const Op& op) {
  const auto& entries = ops::registry().entries();
  const auto found = entries.find(op.name());
  return found == entries.end() ? "" : found->second.family;
}

template <class... Ts>
const ops::Reduction* reduction_among(const Op& op) {
  const ops::Reduction* found = nullptr;
  ((found = op.is<Ts>() ? &op.as<Ts>()->reduction : found), ...);
  return found;
}

}  // namespace

bool is_unary(const Graph& graph, const Node& node) {
  if (node.op.is<ops::QuantizeLinear, ops::DequantizeLinear>()) {
    return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId parameter) {
      const TensorType& type = graph.type(parameter);
      return type.is_static() && type.rank() <= 1 && element_count(type.shape()) == 1;
    });
  }
  const std::string_view family = family_of(node.op);
  return family == "unary" || node.op.is<ops::Identity>() ||
         (family == "activation" && !node.op.is<ops::PRelu>());
}

bool is_broadcasting(const Op& op) { return family_of(op) == "binary" || op.is<ops::PRelu>(); }

std::optional<ReducedAxes> reduced_axes(const Graph& graph, const Node& node) {
  const ops::Reduction* reduction =
      reduction_among<ops::ReduceL1, ops::ReduceL2, ops::ReduceLogSum, ops::ReduceLogSumExp,
                      ops::ReduceMax, ops::ReduceMean, ops::ReduceMin, ops::ReduceProd,
                      ops::ReduceSum, ops::ReduceSumSquare>(node.op);
  if (reduction == nullptr || !graph.type(node.input(0)).has_rank()) return std::nullopt;
  const int64_t rank = graph.type(node.input(0)).rank();
  std::optional<Ints> axes = node.input(1) ? constant_ints(graph, node.input(1)) : Ints();
  if (!axes) return std::nullopt;
  if (axes->empty() && !reduction->noop_with_empty_axes) axes = iota(rank);
  ReducedAxes result{ops::normalize_axes(*axes, rank), reduction->keepdims};
  std::ranges::sort(result.axes);
  return result;
}

std::optional<Ints> transpose_perm(const Graph& graph, const Node* node) {
  const auto* transpose = node != nullptr ? node->op.as<ops::Transpose>() : nullptr;
  if (transpose == nullptr || !graph.type(node->input(0)).has_rank()) return std::nullopt;
  return ops::permutation_of(*transpose, graph.type(node->input(0)).rank());
}

std::optional<Ints> constant_ints(const Graph& graph, ValueId id) {
  const Tensor* tensor = graph.constant(id);
  return tensor != nullptr ? std::optional(to_ints(*tensor)) : std::nullopt;
}

std::optional<double> constant_scalar(const Graph& graph, ValueId id) {
  const Tensor* tensor = graph.constant(id);
  if (tensor == nullptr || tensor->size() != 1) return std::nullopt;
  return scalar_of(*tensor);
}

std::optional<double> scalar_operand(const Graph& graph, const Node& node, size_t index) {
  if (node.inputs.size() != 2) return std::nullopt;
  const std::optional<double> value = constant_scalar(graph, node.input(index));
  if (!value || !broadcasts_into(graph, node.input(index), node.input(1 - index))) return {};
  return value;
}

bool same_dims(const Graph& graph, ValueId a, ValueId b) {
  return graph.type(a).has_rank() && graph.type(a).dims == graph.type(b).dims;
}

bool broadcasts_into(const Graph& graph, ValueId operand, ValueId x) {
  const TensorType& small = graph.type(operand);
  const TensorType& large = graph.type(x);
  if (!small.has_rank() || small.rank() > (large.has_rank() ? large.rank() : 0)) return false;
  for (int64_t back = 1; back <= small.rank(); ++back) {
    if (small.dim(-back) != 1 && small.dim(-back) != large.dim(-back)) return false;
  }
  return true;
}

bool restores_integers(const Graph& graph, const Node* dequantize, const Node* quantize) {
  if (dequantize == nullptr || quantize == nullptr || !dequantize->op.is<ops::DequantizeLinear>() ||
      !quantize->op.is<ops::QuantizeLinear>()) {
    return false;
  }
  const DType dtype = graph.type(quantize->output()).dtype;
  const auto zero_point = [&](const Node* of) {
    return of->input(2) ? constant_scalar(graph, of->input(2)) : 0.0;
  };
  const std::optional<double> scale = constant_scalar(graph, quantize->input(1));
  return dtype == graph.type(dequantize->input(0)).dtype && size_of(dtype) <= 2 &&
         graph.type(dequantize->output()).dtype == DType::kFloat32 && scale > 1e-30 &&
         scale < 1e30 && scale == constant_scalar(graph, dequantize->input(1)) &&
         zero_point(quantize) && zero_point(quantize) == zero_point(dequantize);
}

bool is_about(double value, double expected) {
  return std::fabs(value - expected) <= 3e-5 * std::fabs(expected);
}

}  // namespace octavo::passes
