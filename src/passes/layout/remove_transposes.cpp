#include "passes/layout/remove_transposes.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "passes/folding/weights.h"
#include "passes/layout/permute_node.h"
#include "passes/layout/plan_layouts.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

// Carries out the choices of plan_layouts() in one sweep. It transposes a tensor to each order at
// most once.
class Mover {
 public:
  explicit Mover(std::map<ValueId, Ints> plan) : plan_(std::move(plan)) {}

  ValueIds operator()(Rewriter& r, const Node& node) {
    if (const std::optional<Ints> perm = transpose_perm(r.graph(), &node)) {
      return {transposed_once(r, node.input(0), *perm)};
    }
    if (node.op.is<ops::ShapeOf>()) return shape_before_transpose(r, node);
    const auto planned = plan_.find(node.output());
    if (planned == plan_.end()) return {};
    const std::optional<PermutedNode> moved = permute_node(r.graph(), node, planned->second);
    return moved ? move(r, node, planned->second, *moved) : ValueIds();
  }

 private:
  static ValueIds shape_before_transpose(Rewriter& r, const Node& node) {
    const Node* producer = r.graph().producer(node.input(0));
    const std::optional<Ints> perm = transpose_perm(r.graph(), producer);
    if (!perm) return {};
    // Shape inference, run on the permutation as if it were a shape, shows which axes the node
    // selects.
    const ValueInfo axes{{DType::kFloat32, to_dims(*perm)}};
    const std::array inputs = {&axes};
    const ValueId selected = r.constant(infer(node.op, inputs, 1)[0].constant);
    return {r.add(ops::Gather{}, {r.add(ops::ShapeOf{}, {producer->input(0)}), selected})};
  }

  // A value and a permutation of it.
  using View = std::pair<ValueId, Ints>;

  ValueId transposed_once(Rewriter& r, ValueId x, Ints perm) {
    if (const auto source = sources_.find(x); source != sources_.end()) {
      x = source->second.first;
      perm = permuted(source->second.second, perm);
    }
    if (is_identity(perm)) return x;
    const Dims dims = *r.type(x).dims;
    ValueId& same = made_[{x, perm}];
    if (same) return same;
    ValueId& alike = made_in_order_[{x, element_order(dims, perm)}];
    if (alike && !moves_only_unit_axes(dims, perm)) same = reshape(r, alike, permuted(dims, perm));
    if (!same) same = alike = transpose(r, x, perm);
    sources_.emplace(same, View{x, perm});
    return same;
  }

  // What a moved node reads instead of `x`.
  ValueId operand(Rewriter& r, ValueId x, const Ints& perm, bool broadcasts) {
    const Dims own = *r.type(x).dims;
    if (broadcasts && long_axes(own).empty()) return x;
    const Ints inverse = inverse_permutation(perm);
    const int64_t added = std::ssize(perm) - std::ssize(own);
    if (added == 0 && !is_weight(r.graph(), x)) return transposed_once(r, x, inverse);
    Ints own_perm;
    Dims dims;
    for (const int64_t axis : inverse) {
      if (axis >= added) own_perm.push_back(axis - added);
      const Dim dim = axis >= added ? own[axis - added] : 1;
      if (!broadcasts || !dims.empty() || dim != 1) dims.push_back(dim);
    }
    return reshape(r, transposed_once(r, x, own_perm), dims);
  }

  ValueIds move(Rewriter& r, const Node& node, const Ints& perm, const PermutedNode& moved) {
    ValueIds inputs = node.inputs;
    for (size_t i = 0; i < data_input_count(node); ++i) {
      // An input of full rank keeps it, since it may be the one that gives the output its rank.
      const bool broadcasts =
          is_broadcasting(node.op) &&
          (r.type(inputs[i]).rank() < std::ssize(perm) || is_weight(r.graph(), inputs[i]));
      inputs[i] = operand(r, inputs[i], perm, broadcasts);
      if (!inputs[i]) return {};
    }
    for (const auto& [index, tensor] : moved.constants) {
      inputs.resize(std::max(inputs.size(), index + 1));
      inputs[index] = r.constant(tensor);
    }
    ValueIds outputs = moved.reshaped ? replacement(reshape(r, inputs[0], *moved.reshaped))
                                      : r.add(moved.op, inputs, node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (r.graph().value(outputs[i]).name.empty()) {
        r.graph().set_name(outputs[i], r.graph().value(node.outputs[i]).name);
      }
      if (r.type(outputs[i]).rank() > 1)
        outputs[i] = transposed_once(r, outputs[i], moved.output_perm);
    }
    return outputs;
  }

  std::map<ValueId, Ints> plan_;
  std::map<View, ValueId> made_;
  std::map<View, ValueId> made_in_order_;  // By element_order().
  // The source of every value that was added, by Transpose or by Reshape.
  std::map<ValueId, View> sources_;
};

// For each element of the last `count` that a Transpose reads, the place where it puts it. Nothing
// unless it permutes within such blocks.
std::optional<Ints> places_within(const Dims& output, const Ints& perm, int64_t count) {
  int64_t first = 0;
  while (first < std::ssize(perm) && perm[first] == first) ++first;
  const std::optional<Shape> block = to_numbers({output.begin() + first, output.end()});
  if (!block || count == 0 || element_count(*block) == 0 || count % element_count(*block) != 0)
    return {};
  Shape shape = {count / element_count(*block)};
  Ints block_perm = {0};
  for (int64_t axis = first; axis < std::ssize(perm); ++axis) {
    shape.push_back(output[axis].value());
    block_perm.push_back(perm[axis] - first + 1);
  }
  return to_ints(transposed(Tensor::of(shape, iota(count)), inverse_permutation(block_perm)));
}

// Removes a Transpose before a dense layer, by permuting the rows of the layer's weights.
ValueIds permute_dense_weights(Rewriter& r, const Node& node) {
  const ValueId weights = node.input(1);
  if (!node.op.is<ops::MatMul>() || !is_weight(r.graph(), weights) || r.type(weights).rank() != 2)
    return {};
  std::vector<const Node*> between;
  const Node* source = r.graph().producer(node.input(0));
  while (source != nullptr && r.used_once(source->output()) &&
         (source->op.is_view() || is_unary(r.graph(), *source))) {
    between.push_back(source);
    source = r.graph().producer(source->input(0));
  }
  const std::optional<Ints> perm = transpose_perm(r.graph(), source);
  if (!perm || !r.used_once(source->output())) return {};
  const Dims dims = *r.type(source->output()).dims;
  const std::optional<Ints> rows = places_within(dims, *perm, r.type(weights).dim(0).value());
  ValueId x = rows ? reshape(r, source->input(0), dims) : ValueId();
  if (!x) return {};
  for (; !between.empty(); between.pop_back()) {
    const Node& link = *between.back();
    ValueIds inputs = link.inputs;
    inputs[0] = x;
    r.set_node_name(link.name);
    x = r.add(link.op, inputs);
    r.graph().set_name(x, r.graph().value(link.output()).name);
  }
  r.set_node_name(node.name);
  return {r.add(node.op, {x, take_weight(r, weights, 0, *rows)})};
}

ValueIds cheapen_transpose(Rewriter& r, const Node& node) {
  const std::optional<Ints> perm = transpose_perm(r.graph(), &node);
  if (!perm) return {};
  const ValueId x = node.input(0);
  if (moves_only_unit_axes(*r.type(x).dims, *perm)) {
    return replacement(reshape(r, x, *r.type(node.output()).dims));
  }
  // Transposing the integers moves fewer bytes, and the next node still sees its DequantizeLinear.
  const Node* dequantize = r.sole_producer<ops::DequantizeLinear>(x);
  if (dequantize == nullptr || !is_unary(r.graph(), *dequantize)) return {};
  ValueIds inputs = dequantize->inputs;
  inputs[0] = transpose(r, inputs[0], *perm);
  return {r.add(dequantize->op, inputs)};
}

bool has_transposes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node& node) { return node.op.is<ops::Transpose>(); });
}

}  // namespace
}  // namespace octavo::passes

namespace octavo {

void remove_transposes(Graph& graph) {
  if (!passes::has_transposes(graph)) return;
  graph.remove_unused();
  rewrite(graph, passes::Mover(passes::plan_layouts(graph)));
  rewrite(graph, [](Rewriter& r, const Node& node) {
    const ValueIds values = passes::cheapen_transpose(r, node);
    return values.empty() ? passes::permute_dense_weights(r, node) : values;
  });
  rewrite(graph, passes::simplify_view);
}

}  // namespace octavo
