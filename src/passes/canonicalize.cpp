// Canonicalization: rewrites equivalent forms of arithmetic, clipping and global pooling into one.
#include <algorithm>
#include <limits>

#include "base/dtype.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/reduce.h"
#include "passes/folding/weights.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

ValueId chain(Rewriter& r, const Op& op, const ValueIds& operands) {
  ValueId result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = r.add(op, {result, operands[i]});
  return result;
}

bool is_commutative(const Op& op) {
  return op.is<ops::Add, ops::Mul, ops::Max, ops::Min, ops::And, ops::Or, ops::Xor, ops::Equal,
               ops::BitwiseAnd, ops::BitwiseOr, ops::BitwiseXor>();
}

ValueId drop_leading_unit_axes(Rewriter& r, const Node& node) {
  const ValueId x = node.input(0);
  const ValueId operand = node.input(1);
  if (!is_weight(r.graph(), operand) || !r.type(x).has_rank()) return {};
  Shape shape = r.type(operand).shape();
  if (shape.empty() || shape[0] != 1 || std::ssize(shape) > r.type(x).rank()) return {};
  while (!shape.empty() && shape[0] == 1) shape.erase(shape.begin());
  const ValueId shorter = reshape_weight(r, operand, shape);
  return shorter ? r.add(node.op, {x, shorter}) : ValueId();
}

struct Bounds {
  double low = -kInfinity;
  double high = kInfinity;
};

// Returns the bounds of a node that clamps input 0 to constants.
std::optional<Bounds> bounds_of(const Graph& graph, const Node& node) {
  if (node.op.is<ops::Relu>()) return Bounds{.low = 0};
  std::optional<double> low = -kInfinity;
  std::optional<double> high = kInfinity;
  if (node.op.is<ops::Max, ops::Min>()) {
    (node.op.is<ops::Max>() ? low : high) = scalar_operand(graph, node, 1);
  } else if (node.op.is<ops::Clip>()) {
    if (node.input(1)) low = constant_scalar(graph, node.input(1));
    if (node.input(2)) high = constant_scalar(graph, node.input(2));
  } else {
    return std::nullopt;
  }
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return Bounds{*low, *high};
}

// Whether the layer that `x` comes from, through elementwise nodes, has channels on axis 1.
bool follows_spatial_layer(const Graph& graph, ValueId x) {
  constexpr int kMaxSteps = 16;
  const Node* node = graph.producer(x);
  for (int step = 0; node != nullptr && step < kMaxSteps; ++step) {
    if (node->op.is<ops::Conv, ops::ConvTranspose, ops::MaxPool, ops::AveragePool>()) return true;
    if (!is_unary(graph, *node) && !is_broadcasting(node->op)) return false;
    node = graph.producer(node->input(0));
  }
  return false;
}

bool covers_whole_map(const ops::Window& window, const Dims& dims) {
  const std::optional<Ints> extents = to_numbers({dims.begin() + 2, dims.end()});
  if (!extents || window.kernel_shape != *extents) return false;
  return std::ranges::all_of(
      ops::resolve(window, *extents, *extents), [](const ops::WindowAxis& axis) {
        return axis.pad_begin == 0 && axis.pad_end == 0 && axis.span() == axis.input;
      });
}

}  // namespace

ValueIds canonicalize_arithmetic(Rewriter& r, const Node& node) {
  const Op& op = node.op;
  if (op.is<ops::Sum>()) return {chain(r, ops::Add{}, node.inputs)};
  if (op.is<ops::Mean>()) {
    const ValueId count =
        r.scalar(static_cast<double>(node.inputs.size()), r.type(node.output()).dtype);
    return {r.add(ops::Div{}, {chain(r, ops::Add{}, node.inputs), count})};
  }
  if (op.is<ops::Max, ops::Min>() && node.inputs.size() > 2) return {chain(r, op, node.inputs)};
  if (node.inputs.size() != 2 || !is_broadcasting(op)) return {};
  if (is_commutative(op) && is_weight(r.graph(), node.input(0)) &&
      !is_weight(r.graph(), node.input(1))) {
    return {r.add(op, {node.input(1), node.input(0)})};
  }
  return replacement(drop_leading_unit_axes(r, node));
}

ValueIds canonicalize_clip(Rewriter& r, const Node& node) {
  std::optional<Bounds> bounds = bounds_of(r.graph(), node);
  const DType dtype = r.type(node.output()).dtype;
  if (!bounds || !is_float(dtype)) return {};
  ValueId x = node.input(0);
  const Node* before = r.sole_producer<ops::Clip, ops::Relu>(x);
  if (const auto inner = before != nullptr ? bounds_of(r.graph(), *before) : std::nullopt) {
    bounds = {std::clamp(inner->low, bounds->low, bounds->high),
              std::clamp(inner->high, bounds->low, bounds->high)};
    x = before->input(0);
  }
  const bool has_low = bounds->low > -kInfinity;
  const bool has_high = bounds->high < kInfinity;
  if (!has_low && !has_high) return {x};
  const bool is_relu = bounds->low == 0 && !has_high;
  if (x == node.input(0) && (is_relu ? node.op.is<ops::Relu>() : node.op.is<ops::Clip>()))
    return {};
  if (is_relu) return {r.add(ops::Relu{}, {x})};
  return {r.add(ops::Clip{}, {x, has_low ? r.scalar(bounds->low, dtype) : ValueId(),
                              has_high ? r.scalar(bounds->high, dtype) : ValueId()})};
}

ValueIds recognize_global_pool(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::AveragePool, ops::ReduceMean>()) return {};
  const ValueId x = node.input(0);
  const TensorType& type = r.type(x);
  if (!type.has_rank() || type.rank() < 3 || type.rank() > 5 || !is_float(type.dtype)) return {};
  if (const auto* pool = node.op.as<ops::AveragePool>()) {
    if (!covers_whole_map(pool->window, *type.dims)) return {};
    return {r.add(ops::GlobalAveragePool{}, {x})};
  }
  const std::optional<ReducedAxes> reduced = reduced_axes(r.graph(), node);
  if (!reduced || std::ssize(reduced->axes) != type.rank() - 2 || reduced->axes[0] != 2) return {};
  // A mean over the last of three axes is usually over a sequence's features, and is not a pool.
  if (type.rank() == 3 && !follows_spatial_layer(r.graph(), x)) return {};
  return replacement(reshape(r, r.add(ops::GlobalAveragePool{}, {x}), *r.type(node.output()).dims));
}

}  // namespace octavo::passes
