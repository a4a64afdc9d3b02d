#include "passes/layout/permute_node.h"

#include <algorithm>

#include "base/dtype.h"
#include "ops/elementwise/elementwise.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/vision/resize.h"
#include "passes/match.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

using Result = std::optional<PermutedNode>;

// Axis a of the original is axis perm[a] of the permuted tensor.
Ints map_axes(const Ints& axes, const Ints& perm) {
  return permuted(perm, ops::normalize_axes(axes, std::ssize(perm)));
}

// The permutation that is left when the original loses `axes`.
Ints without_axes(const Ints& perm, const Ints& axes) {
  const Ints gone = map_axes(axes, perm);
  Ints result;
  for (const int64_t axis : perm) {
    if (std::ranges::find(gone, axis) != gone.end()) continue;
    result.push_back(axis -
                     std::ranges::count_if(gone, [&](int64_t other) { return other < axis; }));
  }
  return result;
}

// Reorders a list with one entry for each axis, or with two: all beginnings and then all ends.
Tensor permute_entries(const Tensor& entries, const Ints& perm) {
  const int64_t rank = std::ssize(perm);
  return ops::take(entries.reshaped({entries.size() / rank, rank}), 1, inverse_permutation(perm))
      .reshaped({entries.size()});
}

template <class T>
T* field_of(const Op& op, std::string_view name) {
  for (const Field& field : op.fields()) {
    if (field.name == name) return std::get<T*>(field.pointer);
  }
  return nullptr;
}

Result permute_axis(const Graph& graph, const Node& node, const Ints& perm) {
  const int64_t* block_size = field_of<int64_t>(node.op, "block_size");
  if (block_size != nullptr && *block_size != 0) return std::nullopt;
  const int64_t last = std::ssize(perm) - 1;
  PermutedNode result{node.op.clone(), perm};
  int64_t& axis = *field_of<int64_t>(result.op, "axis");
  if (axis < -last - 1 || axis > last) return std::nullopt;
  const int64_t original = normalize_axis(axis, last + 1);
  axis = perm[original];
  const bool* keepdims = field_of<bool>(node.op, "keepdims");
  bool drops_axis = keepdims != nullptr && !*keepdims;
  if (node.op.is<ops::Gather>()) {
    const TensorType& indices = graph.type(node.input(1));
    if (!indices.has_rank() || indices.rank() > 1) return std::nullopt;
    drops_axis = indices.rank() == 0;
  }
  if (drops_axis) result.output_perm = without_axes(perm, {original});
  result.slower = node.op.is<ops::Softmax, ops::LogSoftmax>() && original == last && axis != last;
  return result;
}

Result permute_normalization(const Graph& graph, const Node& node, const Ints& perm) {
  const int64_t rank = std::ssize(perm);
  const int64_t first = normalize_axis(*field_of<int64_t>(node.op, "axis"), rank);
  for (int64_t axis = first; axis < rank; ++axis) {
    if (perm[axis] != axis) return std::nullopt;
  }
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const TensorType& parameter = graph.type(node.input(i));
    if (!parameter.has_rank() || parameter.rank() > rank - first) return std::nullopt;
  }
  return PermutedNode{node.op, perm};
}

// For Slice and Pad, whose input 3 lists the axes.
Result permute_listed_axes(const Graph& graph, const Node& node, const Ints& perm) {
  PermutedNode result{node.op, perm};
  std::optional<Ints> axes = constant_ints(graph, node.input(3));
  if (!node.input(3) && node.op.is<ops::Pad>()) {
    if (const Tensor* pads = graph.constant(node.input(1))) {
      result.constants[1] = permute_entries(*pads, perm);
      return result;
    }
    axes = iota(std::ssize(perm));
  } else if (const TensorType& starts = graph.type(node.input(1));
             !node.input(3) && starts.is_static()) {
    axes = iota(element_count(starts.shape()));
  }
  if (!axes) return std::nullopt;
  // ONNX wants the lists of a Slice to be of one type.
  const DType dtype = node.op.is<ops::Slice>() ? graph.type(node.input(1)).dtype : DType::kInt64;
  result.constants[3] = from_ints(dtype, {std::ssize(*axes)}, map_axes(*axes, perm));
  return result;
}

Result permute_resize(const Graph& graph, const Node& node, const Ints& perm) {
  ops::Resize resize = *node.op.as<ops::Resize>();
  // Other runtimes have the cubic mode for the last two axes only.
  if (resize.mode == "cubic") return std::nullopt;
  std::map<size_t, Tensor> constants;
  bool reorder = resize.axes.empty();
  for (size_t i = 1; i < node.inputs.size() && reorder; ++i) {
    if (!node.input(i)) continue;
    const Tensor* entries = graph.constant(node.input(i));
    reorder = entries != nullptr && entries->size() % std::ssize(perm) == 0;
    if (reorder) constants[i] = permute_entries(*entries, perm);
  }
  if (reorder) return PermutedNode{node.op, perm, std::move(constants)};
  resize.axes = resize.axes.empty() ? perm : map_axes(resize.axes, perm);
  return PermutedNode{resize, perm};
}

// Axes of 1 stay where the original has them, and the others keep their permuted order.
Result permute_unit_reshape(const Graph& graph, const Node& node, const Ints& perm) {
  const Dims& before = *graph.type(node.input(0)).dims;
  const Dims& after = *graph.type(node.output()).dims;
  const Ints from = long_axes(before);
  const Ints to = long_axes(after);
  if (permuted(before, from) != permuted(after, to)) return std::nullopt;
  Ints units = iota(std::ssize(before));
  std::erase_if(units, [&](int64_t axis) { return before[axis] != 1; });
  const Ints order = without_axes(perm, units);
  PermutedNode result{node.op, iota(std::ssize(after))};
  for (size_t i = 0; i < to.size(); ++i) result.output_perm[to[i]] = to[order[i]];
  result.reshaped = permuted(after, inverse_permutation(result.output_perm));
  return result;
}

}  // namespace

size_t data_input_count(const Node& node) {
  const bool all = is_broadcasting(node.op) || node.op.is<ops::Concat>();
  return all || node.inputs.empty() ? node.inputs.size() : 1;
}

std::optional<PermutedNode> permute_node(const Graph& graph, const Node& node, const Ints& perm) {
  const Op& op = node.op;
  if (!graph.type(node.output()).has_rank()) return std::nullopt;
  for (size_t i = 0; i < data_input_count(node); ++i) {
    if (!node.input(i)) return std::nullopt;
    const TensorType& type = graph.type(node.input(i));
    if (!type.has_rank() || type.rank() > std::ssize(perm)) return std::nullopt;
  }
  if (is_unary(graph, node) || is_broadcasting(op) || op.is<ops::DynamicQuantizeLinear>()) {
    return PermutedNode{op, perm};
  }
  if (op.is<ops::Concat, ops::Split, ops::Gather, ops::ArgMax, ops::ArgMin, ops::Softmax,
            ops::LogSoftmax, ops::Hardmax, ops::LpNormalization, ops::QuantizeLinear,
            ops::DequantizeLinear>()) {
    return permute_axis(graph, node, perm);
  }
  if (op.is<ops::LayerNormalization, ops::RMSNormalization>()) {
    return permute_normalization(graph, node, perm);
  }
  if (op.is<ops::Slice, ops::Pad>()) return permute_listed_axes(graph, node, perm);
  if (op.is<ops::Resize>()) return permute_resize(graph, node, perm);
  if (op.is_view()) return permute_unit_reshape(graph, node, perm);
  if (const Tensor* repeats = graph.constant(node.input(1));
      repeats != nullptr && op.is<ops::Tile>()) {
    return PermutedNode{op, perm, {{1, permute_entries(*repeats, perm)}}};
  }
  const std::optional<ReducedAxes> reduced = reduced_axes(graph, node);
  if (!reduced) return std::nullopt;
  Ints axes = map_axes(reduced->axes, perm);
  std::ranges::sort(axes);
  return PermutedNode{op,
                      reduced->keepdims ? perm : without_axes(perm, reduced->axes),
                      {{1, Tensor::of({std::ssize(axes)}, axes)}}};
}

}  // namespace octavo::passes
