#include "passes/views.h"

#include <algorithm>

#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "passes/folding/weights.h"
#include "passes/match.h"

namespace octavo::passes {
namespace {

bool is_input_dim(const Graph& graph, Dim dim) {
  return std::ranges::any_of(graph.inputs(), [&](const Port& input) {
    const std::optional<Dims>& dims = graph.type(input.value).dims;
    return dims && std::ranges::find(*dims, dim) != dims->end();
  });
}

Ints unit_axes(const Dims& dims) {
  Ints axes = iota(std::ssize(dims));
  std::erase_if(axes, [&](int64_t axis) { return dims[axis] != 1; });
  return axes;
}

}  // namespace

bool is_identity(const Ints& perm) { return std::ranges::is_sorted(perm); }

Ints element_order(const Dims& dims, const Ints& perm) {
  Ints order = perm;
  std::erase_if(order, [&](int64_t axis) { return dims[axis] == 1; });
  return order;
}

bool moves_only_unit_axes(const Dims& dims, const Ints& perm) {
  return is_identity(element_order(dims, perm));
}

Ints long_axes(const Dims& dims) { return element_order(dims, iota(std::ssize(dims))); }

ValueId transpose(Builder& builder, ValueId x, const Ints& perm) {
  if (is_identity(perm)) return x;
  if (is_weight(builder.graph(), x)) return transpose_weight(builder, x, perm);
  const Node* producer = builder.graph().producer(x);
  if (const std::optional<Ints> inner = transpose_perm(builder.graph(), producer)) {
    return transpose(builder, producer->input(0), permuted(*inner, perm));
  }
  return builder.add(ops::Transpose{perm}, {x});
}

Transposed::Transposed(const Graph& graph, ValueId id, int64_t rank)
    : source(id), perm(iota(rank)) {
  const std::optional<Ints> found = transpose_perm(graph, graph.producer(id));
  if (!found || graph.value(id).uses != 1) return;
  source = graph.producer(id)->input(0);
  perm = *found;
}

std::optional<Ints> constant_target(const Graph& graph, ValueId x, const Dims& dims) {
  const TensorType& type = graph.type(x);
  Ints target;
  bool copies_may_be_empty = false;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    const Dim dim = dims[axis];
    if (dim == 0) return std::nullopt;
    if (dim.known()) {
      target.push_back(dim.value());
    } else if (type.has_rank() && axis < type.rank() && type.dim(axis) == dim) {
      target.push_back(0);
      copies_may_be_empty = copies_may_be_empty || !is_input_dim(graph, dim);
    } else {
      target.push_back(-1);
    }
  }
  if (std::ranges::count(target, -1) > (copies_may_be_empty ? 0 : 1)) return std::nullopt;
  return target;
}

ValueId reshape(Builder& builder, ValueId x, const Dims& dims) {
  const std::optional<Dims> own = builder.type(x).dims;
  if (own == dims) return x;
  if (const std::optional<Ints> shape = to_numbers(dims); shape && is_weight(builder.graph(), x)) {
    if (const ValueId folded = reshape_weight(builder, x, *shape)) return folded;
  }
  if (const std::optional<Ints> target = constant_target(builder.graph(), x, dims)) {
    return builder.add(ops::Reshape{}, {x, builder.ints(*target)});
  }
  if (!own || permuted(*own, long_axes(*own)) != permuted(dims, long_axes(dims))) return {};
  const Ints removed = unit_axes(*own);
  const Ints added = unit_axes(dims);
  if (!removed.empty()) x = builder.add(ops::Squeeze{}, {x, builder.ints(removed)});
  return added.empty() ? x : builder.add(ops::Unsqueeze{}, {x, builder.ints(added)});
}

}  // namespace octavo::passes
