// Recognizes normalizations that exporters write out in arithmetic. The result has a scale of 1; a
// later folding pass merges the Mul and the Add after it.
#include "base/dtype.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/reduce.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace octavo::passes {
namespace {

// A reduction that keeps its axes.
struct Reduced {
  ValueId x;
  Ints axes;
  friend bool operator==(const Reduced&, const Reduced&) = default;
};

template <class T>
std::optional<Reduced> reduction_of(const Graph& graph, ValueId id) {
  const Node* node = graph.produced_by<T>(id);
  const std::optional<ReducedAxes> reduced =
      node != nullptr ? reduced_axes(graph, *node) : std::nullopt;
  if (!reduced || !reduced->keepdims || reduced->axes.empty()) return std::nullopt;
  return Reduced{node->input(0), reduced->axes};
}

// Matches x - T(x) over `axes`, and returns x or a null id.
template <class T>
ValueId before_subtracting(const Graph& graph, ValueId id, const Ints& axes) {
  const Node* sub = graph.produced_by<ops::Sub>(id);
  if (sub == nullptr || reduction_of<T>(graph, sub->input(1)) != Reduced{sub->input(0), axes})
    return {};
  return sub->input(0);
}

ValueId base_of_power(const Graph& graph, ValueId id, double exponent) {
  const Node* node = graph.produced_by<ops::Pow, ops::Mul, ops::Sqrt>(id);
  if (node == nullptr) return {};
  const bool matches = node->op.is<ops::Pow>()   ? scalar_operand(graph, *node, 1) == exponent
                       : node->op.is<ops::Mul>() ? exponent == 2 && node->input(0) == node->input(1)
                                                 : exponent == 0.5;
  return matches ? node->input(0) : ValueId();
}

// Matches 1 / sqrt(v), and returns v.
ValueId base_of_inverse_root(const Graph& graph, ValueId id) {
  const Node* node = graph.produced_by<ops::Reciprocal, ops::Div>(id);
  if (node == nullptr) return base_of_power(graph, id, -0.5);
  if (node->op.is<ops::Div>() && scalar_operand(graph, *node, 0) != 1.0) return {};
  return base_of_power(graph, node->inputs.back(), 0.5);
}

// mean(x * x) + epsilon, over the last axes.
struct MeanSquare {
  ValueId x;
  Ints axes;
  float epsilon = 0;
};

std::optional<MeanSquare> mean_square_of(const Graph& graph, ValueId id) {
  const Node* add = graph.produced_by<ops::Add>(id);
  const std::optional<double> epsilon = add != nullptr ? scalar_operand(graph, *add, 1) : 0.0;
  if (!epsilon) return std::nullopt;
  const auto mean = reduction_of<ops::ReduceMean>(graph, add != nullptr ? add->input(0) : id);
  const ValueId x = mean ? base_of_power(graph, mean->x, 2) : ValueId();
  if (!x || mean->axes[0] + std::ssize(mean->axes) != graph.type(x).rank()) return std::nullopt;
  return MeanSquare{x, mean->axes, static_cast<float>(*epsilon)};
}

// Divides square.x by its root mean square.
ValueId normalize(Rewriter& r, const MeanSquare& square) {
  const TensorType& type = r.type(square.x);
  const std::optional<Shape> shape = to_numbers(permuted(*type.dims, square.axes));
  constexpr int64_t kMaxScaleElements = 1 << 22;
  if (!shape || element_count(*shape) > kMaxScaleElements) return {};
  const ValueId ones = r.constant(ops::filled(*shape, from_doubles(type.dtype, {}, {1})));
  const int64_t axis = -std::ssize(square.axes);
  if (const ValueId x = before_subtracting<ops::ReduceMean>(r.graph(), square.x, square.axes)) {
    return r.add(ops::LayerNormalization{axis, square.epsilon}, {x, ones});
  }
  return r.add(ops::RMSNormalization{axis, square.epsilon}, {square.x, ones});
}

ValueId recognize_scaling(Rewriter& r, const Node& node) {
  const bool divides = node.op.is<ops::Div>();
  for (size_t side = 0; side < (divides ? 1 : 2); ++side) {
    const ValueId other = node.input(1 - side);
    const auto square = mean_square_of(r.graph(), divides ? base_of_power(r.graph(), other, 0.5)
                                                          : base_of_inverse_root(r.graph(), other));
    if (square && square->x == node.input(side)) return normalize(r, *square);
  }
  return {};
}

// Matches a product with `factor`, and returns the other operand.
ValueId cofactor(const Node* product, ValueId factor) {
  if (product == nullptr || (product->input(0) != factor && product->input(1) != factor)) return {};
  return product->input(product->input(0) == factor ? 1 : 0);
}

// -mean * gain + beta
struct Offset {
  ValueId mean;
  ValueId beta;  // A constant, or none.
};

Offset offset_of(const Graph& graph, ValueId id, ValueId gain) {
  const Node* sum = graph.produced_by<ops::Add, ops::Sub>(id);
  if (sum != nullptr && sum->op.is<ops::Sub>()) {
    return {cofactor(graph.produced_by<ops::Mul>(sum->input(1)), gain), sum->input(0)};
  }
  const Node* product = graph.produced_by<ops::Mul>(sum != nullptr ? sum->input(0) : id);
  const Node* negated = graph.produced_by<ops::Neg>(cofactor(product, gain));
  if (negated == nullptr) return {};
  return {negated->input(0), sum != nullptr ? sum->input(1) : ValueId()};
}

// TensorFlow and Keras write x * gain + (beta - mean * gain), with gain = gamma / deviation.
ValueId recognize_gain_and_offset(Rewriter& r, const Node* product, size_t gain_side,
                                  ValueId rest) {
  if (product == nullptr) return {};
  const Graph& graph = r.graph();
  const ValueId gain = product->input(gain_side);
  const ValueId x = product->input(1 - gain_side);
  const Node* weighted = graph.produced_by<ops::Mul>(gain);
  const auto square = mean_square_of(
      graph, base_of_inverse_root(graph, weighted != nullptr ? weighted->input(0) : gain));
  if (!square || before_subtracting<ops::ReduceMean>(graph, square->x, square->axes) != x)
    return {};
  const Offset offset = offset_of(graph, rest, gain);
  if (reduction_of<ops::ReduceMean>(graph, offset.mean) != Reduced{x, square->axes}) return {};
  ValueId y = normalize(r, *square);
  if (y && weighted != nullptr) y = r.add(ops::Mul{}, {y, weighted->input(1)});
  return y && offset.beta ? r.add(ops::Add{}, {y, offset.beta}) : y;
}

ValueId recognize_softmax(Rewriter& r, const Node& node) {
  const Node* exp = r.graph().produced_by<ops::Exp>(node.input(0));
  const std::optional<Reduced> sum = reduction_of<ops::ReduceSum>(r.graph(), node.input(1));
  if (exp == nullptr || !sum || sum->x != node.input(0) || sum->axes.size() != 1) return {};
  const ValueId unshifted = before_subtracting<ops::ReduceMax>(r.graph(), exp->input(0), sum->axes);
  return r.add(ops::Softmax{sum->axes[0]}, {unshifted ? unshifted : exp->input(0)});
}

}  // namespace

ValueIds recognize_normalization(Rewriter& r, const Node& node) {
  if (!is_float(r.type(node.output()).dtype)) return {};
  ValueId found;
  if (node.op.is<ops::Div>()) found = recognize_softmax(r, node);
  if (!found && node.op.is<ops::Div, ops::Mul>()) found = recognize_scaling(r, node);
  for (size_t way = 0; way < 4 && !found && node.op.is<ops::Add>(); ++way) {
    const Node* product = r.sole_producer<ops::Mul>(node.input(way / 2));
    found = recognize_gain_and_offset(r, product, way % 2, node.input(1 - way / 2));
  }
  return replacement(found);
}

}  // namespace octavo::passes
