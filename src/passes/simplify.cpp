// Removing work that need not be done at run time.
#include <algorithm>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "ir/extract.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "passes/folding/weights.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

bool is_all(const Graph& graph, ValueId id, double value) {
  const Tensor* tensor = graph.constant(id);
  if (tensor == nullptr || tensor->size() == 0) return false;
  // Testing the first element avoids converting most of the tensors that do not match.
  if (scalar_of(gather_strided(*tensor, {}, {})) != value) return false;
  return std::ranges::all_of(to_doubles(*tensor), [&](double element) { return element == value; });
}

// Whether input 1 is the neutral element of a binary operator.
bool has_neutral_operand(const Graph& graph, const Node& node) {
  const bool additive = node.op.is<ops::Add, ops::Sub, ops::Or>();
  if (!additive && !node.op.is<ops::Mul, ops::Div, ops::Pow, ops::And>()) return false;
  return broadcasts_into(graph, node.input(1), node.input(0)) &&
         is_all(graph, node.input(1), additive ? 0 : 1);
}

bool passes_input_through(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  const ValueId x = node.input(0);
  if (op.is<ops::Identity>()) return true;
  if (op.is<ops::Cast>()) return graph.type(x).dtype == graph.type(node.output()).dtype;
  if (op.is<ops::Concat, ops::Sum, ops::Mean, ops::Max, ops::Min>()) return node.inputs.size() == 1;
  if (op.is<ops::Pad>()) return is_all(graph, node.input(1), 0);
  if (op.is<ops::Expand, ops::Tile, ops::Split>()) return same_dims(graph, x, node.output());
  if (op.is<ops::Slice>()) {
    return same_dims(graph, x, node.output()) &&
           (!node.input(4) || is_all(graph, node.input(4), 1));
  }
  if (op.is<ops::Gather>() && same_dims(graph, x, node.output())) {
    const std::optional<Ints> indices = constant_ints(graph, node.input(1));
    return indices && *indices == iota(std::ssize(*indices));
  }
  return has_neutral_operand(graph, node);
}

ValueId drop_empty_parts(Rewriter& r, const Node& node) {
  const auto* concat = node.op.as<ops::Concat>();
  if (concat == nullptr) return {};
  ValueIds parts = node.inputs;
  std::erase_if(parts, [&](ValueId part) { return r.type(part).dim(concat->axis) == 0; });
  return parts.empty() || parts.size() == node.inputs.size() ? ValueId() : r.add(node.op, parts);
}

// A computed target often mixes a -1 with dimensions that a 0 would copy just as well.
std::optional<Ints> simplified_target(const Graph& graph, const Node& node) {
  const std::optional<Dims>& elements = graph.value(node.input(1)).elements;
  const TensorType& x = graph.type(node.input(0));
  if (!elements || !x.has_rank()) return std::nullopt;
  Dims target = *elements;
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    if (target[axis] == 0 && node.op.as<ops::Reshape>()->allowzero) return std::nullopt;
    if (!target[axis].known() && axis < x.rank() && target[axis] == x.dim(axis)) target[axis] = 0;
  }
  return to_numbers(target);
}

ValueId simplify_reshape(Rewriter& r, const Node& node) {
  if (!r.type(node.output()).has_rank()) return {};
  const Dims dims = *r.type(node.output()).dims;
  const ValueId x = node.input(0);
  if (const std::optional<Ints> shape = to_numbers(dims); shape && is_weight(r.graph(), x)) {
    return reshape_weight(r, x, *shape);
  }
  std::vector<ValueId> sources = {x};
  for (const Node* link = r.graph().producer(x); link != nullptr && link->op.is_view();
       link = r.graph().producer(link->input(0))) {
    sources.push_back(link->input(0));
  }
  const bool computed = node.op.is<ops::Reshape>() && r.graph().constant(node.input(1)) == nullptr;
  for (; !sources.empty(); sources.pop_back()) {
    const ValueId source = sources.back();
    if (r.type(source).dims == dims) return source;
    if ((source != x || computed) && constant_target(r.graph(), source, dims))
      return reshape(r, source, dims);
  }
  const std::optional<Ints> target = computed ? simplified_target(r.graph(), node) : std::nullopt;
  return target ? r.add(ops::Reshape{}, {x, r.ints(*target)}) : ValueId();
}

// For an Expand or ConstantOfShape, what it repeats.
ValueId repeated_by(Rewriter& r, const Node& node) {
  const auto* fill = node.op.as<ops::ConstantOfShape>();
  if (fill == nullptr) return node.input(0);
  return fill->value ? r.constant(fill->value.reshaped({})) : r.scalar(0);
}

}  // namespace

ValueIds fold_constants(Rewriter& r, const Node& node) {
  const auto known = [&](ValueId id) { return !id || r.graph().constant(id) != nullptr; };
  if (!std::ranges::all_of(node.inputs, known) && !std::ranges::all_of(node.outputs, known))
    return {};
  return r.fold(node.op, node.inputs, node.outputs.size());
}

ValueIds drop_no_op(Rewriter& r, const Node& node) {
  if (node.outputs.size() != 1 || !node.input(0)) return {};
  if (passes_input_through(r.graph(), node)) return {node.input(0)};
  const Node* source = r.graph().producer(node.input(0));
  if (restores_integers(r.graph(), source, &node)) return {source->input(0)};
  return replacement(drop_empty_parts(r, node));
}

ValueIds delay_expansion(Rewriter& r, const Node& node) {
  const bool broadcasts = is_broadcasting(node.op) && !node.op.is<ops::PRelu>();
  if (!broadcasts && !node.op.is<ops::Cast, ops::Not>()) return {};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* expand = r.graph().produced_by<ops::Expand, ops::ConstantOfShape>(node.input(i));
    if (expand == nullptr) continue;
    ValueIds inputs = node.inputs;
    inputs[i] = repeated_by(r, *expand);
    const ValueId small = r.add(node.op, inputs);
    if (same_dims(r.graph(), small, node.output())) return {small};
    if (r.graph().constant(small) != nullptr)
      return {r.add(ops::Expand{}, {small, expand->inputs.back()})};
  }
  return {};
}

ValueIds inline_constant_if(Rewriter& r, const Node& node) {
  const auto* branches = node.op.as<ops::If>();
  const auto condition =
      branches != nullptr ? constant_scalar(r.graph(), node.input(0)) : std::nullopt;
  if (!condition) return {};
  const Graph& taken = *condition != 0 ? *branches->then_branch : *branches->else_branch;
  ValueIds outputs = inline_graph(taken, {node.inputs.begin() + 1, node.inputs.end()}, r);
  outputs.resize(node.outputs.size());
  return outputs;
}

ValueIds simplify_view(Rewriter& r, const Node& node) {
  if (node.op.is_view()) return replacement(simplify_reshape(r, node));
  const std::optional<Ints> perm = transpose_perm(r.graph(), &node);
  if (!perm) return {};
  const ValueId x = node.input(0);
  const bool simpler = is_identity(*perm) || is_weight(r.graph(), x) ||
                       transpose_perm(r.graph(), r.graph().producer(x));
  return simpler ? ValueIds{transpose(r, x, *perm)} : ValueIds();
}

}  // namespace octavo::passes
