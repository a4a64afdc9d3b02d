// Predicates and accessors with which rewrite rules match patterns in a graph.
#pragma once

#include <optional>

#include "ir/rewriter.h"

namespace octavo::passes {

// Whether the node is Identity, an operator of unary.h or activation.h other than PRelu, or a
// QuantizeLinear or DequantizeLinear with one scale. An Add or Mul with a scalar does not count.
bool is_unary(const Graph& graph, const Node& node);

// Whether the operator is an elementwise function of all its inputs, with broadcasting.
bool is_broadcasting(const Op& op);

// The sorted axes and the keepdims of any Reduce operator. reduced_axes() returns nothing for
// another operator, or if the rank or the axes are unknown.
struct ReducedAxes {
  Ints axes;
  bool keepdims = true;
};
std::optional<ReducedAxes> reduced_axes(const Graph& graph, const Node& node);

// The permutation of a Transpose node of known rank; nothing for any other node, or for null.
std::optional<Ints> transpose_perm(const Graph& graph, const Node* node);

// The elements of a constant; nothing for any other value, or for a null id. constant_scalar() also
// returns nothing unless there is exactly one element.
std::optional<Ints> constant_ints(const Graph& graph, ValueId id);
std::optional<double> constant_scalar(const Graph& graph, ValueId id);

// Input `index` of a two-input node, if it is a constant of one element that adds no axes.
std::optional<double> scalar_operand(const Graph& graph, const Node& node, size_t index);

// Whether the two are sure to have one shape.
bool same_dims(const Graph& graph, ValueId a, ValueId b);

// Whether broadcasting `operand` against `x` is sure to leave the shape of `x`.
bool broadcasts_into(const Graph& graph, ValueId operand, ValueId x);

// Whether `quantize` is sure to give back the very integers that `dequantize` was given. Either may
// be null, or another operator.
bool restores_integers(const Graph& graph, const Node* dequantize, const Node* quantize);

// Whether a constant found in a graph is `expected`, to a relative error of 3e-5: exporters round.
bool is_about(double value, double expected);

// What a rule returns to replace a node that has one output. A null id keeps the node.
inline ValueIds replacement(ValueId id) { return id ? ValueIds{id} : ValueIds(); }

}  // namespace octavo::passes
