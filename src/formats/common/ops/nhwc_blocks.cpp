// SpaceToBatchND and BatchToSpaceND, and the dilated convolutions that are written with them.
#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/nhwc_ops.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::nhwc {
namespace {

Ints block_sizes(const Builder& b, ValueId x, ValueId block) {
  Ints sizes = arrays::known_ints(b, block, "the block shape");
  if (sizes.empty() || std::ssize(sizes) >= b.type(x).rank() || std::ranges::min(sizes) < 1) {
    fail("blocks of {} do not fit {}", to_string(sizes), to_string(b.type(x)));
  }
  return sizes;
}

ValueId extents(Builder& b, ValueId x, int64_t start, int64_t end) {
  return b.add(ops::ShapeOf{.start = start, .end = end}, {x});
}

ValueId reshape_to(Builder& b, ValueId x, const ValueIds& parts) {
  return b.add(ops::Reshape{}, {x, b.add(ops::Concat{}, parts)});
}

// From [batch, outer 1, block 1, outer 2, block 2, ..., rest] to [blocks, batch, outers, rest].
Ints blocks_first(int64_t count, int64_t rank) {
  Ints perm = iota(rank + count);
  perm[count] = 0;
  for (int64_t i = 0; i < count; ++i) {
    perm[i] = 2 * i + 2;
    perm[count + 1 + i] = 2 * i + 1;
  }
  return perm;
}

ValueId crop(Builder& b, ValueId x, ValueId crops, int64_t count) {
  const auto column = [&](int index) {
    return b.add(ops::Gather{.axis = 1}, {crops, b.scalar(index, DType::kInt64)});
  };
  const Tensor* known = b.graph().constant(crops);
  if (known != nullptr && to_ints(*known) == Ints(2 * count, 0)) return x;
  const ValueId ends = b.add(ops::Sub{}, {extents(b, x, 1, count + 1), column(1)});
  return b.add(ops::Slice{}, {x, column(0), ends, b.ints(arrays::axis_range(1, count + 1))});
}

// If `x` is the result of space_to_batch(), returns the Pad with which that begins.
const Node* space_to_batch_of(const Graph& graph, ValueId x, const Ints& block) {
  const Node* merge = graph.produced_by<ops::Reshape>(x);
  const Node* move = merge ? graph.produced_by<ops::Transpose>(merge->input(0)) : nullptr;
  const Node* split = move ? graph.produced_by<ops::Reshape>(move->input(0)) : nullptr;
  const Node* pad = split ? graph.produced_by<ops::Pad>(split->input(0)) : nullptr;
  if (pad == nullptr || pad->name != merge->name || !graph.type(x).has_rank()) return nullptr;
  const int64_t count = std::ssize(block);
  const int64_t rank = graph.type(x).rank();
  const TensorType& padded = graph.type(pad->output());
  if (!padded.has_rank() || padded.rank() != rank) return nullptr;
  if (rank <= count || move->op.as<ops::Transpose>()->perm != blocks_first(count, rank)) {
    return nullptr;
  }
  for (int64_t i = 0; i < count; ++i) {
    if (graph.type(move->output()).dim(i) != block[i]) return nullptr;
  }
  return pad;
}

// Follows the axes through a node that only moves them. `sources` says which axis of the first
// tensor each axis was, or -1 for a new one. Returns false for any other node.
bool follow_axes(const Graph& graph, const Node& node, Ints& sources) {
  if (const auto* transpose = node.op.as<ops::Transpose>()) {
    sources = permuted(sources, ops::permutation_of(*transpose, std::ssize(sources)));
    return true;
  }
  if (!node.op.is<ops::Squeeze, ops::Unsqueeze>()) return false;
  const Tensor* axes = graph.constant(node.input(1));
  if (axes == nullptr || axes->size() != 1) return false;
  const int64_t axis = to_ints(*axes)[0];
  if (node.op.is<ops::Squeeze>()) {
    sources.erase(sources.begin() + normalize_axis(axis, std::ssize(sources)));
  } else {
    sources.insert(sources.begin() + normalize_axis(axis, std::ssize(sources) + 1), -1);
  }
  return true;
}

bool is_plain(const ops::Window& window) {
  const auto all = [](const Ints& values, int64_t value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  return !window.auto_pad.starts_with("SAME") && all(window.pads, 0) && all(window.strides, 1) &&
         all(window.dilations, 1);
}

// The nodes between a space_to_batch() and a batch_to_space() that together form a dilated Conv.
struct Dilation {
  const Node* pad = nullptr;
  std::vector<const Node*> chain;  // In the order in which they run, each on its first input.
  const Node* conv = nullptr;
  Ints conv_sources;  // For each spatial axis of the convolution, as in follow_axes().
};

// Whether a node treats every pixel alike and, before the convolution, keeps padding at zero.
bool is_position_independent(const Graph& graph, const Node& node, const Ints& sources,
                             bool after_conv) {
  const bool requantizes = node.op.is<ops::QuantizeLinear, ops::DequantizeLinear>();
  if (!requantizes && !(after_conv && is_elementwise(node.op))) return false;
  const int64_t channels = graph.type(node.output()).rank() - 1;
  const int64_t max_rank = !requantizes && !sources.empty() && sources.back() == channels ? 1 : 0;
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId operand) {
    return !operand || (graph.type(operand).has_rank() && graph.type(operand).rank() <= max_rank);
  });
}

std::optional<Dilation> find_dilation(const Graph& graph, ValueId x, const Ints& block) {
  constexpr size_t kMaxChainLength = 24;
  Dilation found;
  while ((found.pad = space_to_batch_of(graph, x, block)) == nullptr) {
    const Node* node = graph.producer(x);
    if (node == nullptr || found.chain.size() == kMaxChainLength) return std::nullopt;
    found.chain.insert(found.chain.begin(), node);
    x = node->input(0);
  }
  const int64_t rank = graph.type(x).rank();
  Ints sources = iota(rank);
  for (const Node* node : found.chain) {
    if (!graph.type(node->output()).has_rank()) return std::nullopt;
    if (const auto* conv = node->op.as<ops::Conv>(); conv != nullptr && found.conv == nullptr) {
      if (!is_plain(conv->window) || sources[0] != 0 || sources[1] <= std::ssize(block)) {
        return std::nullopt;
      }
      found.conv = node;
      found.conv_sources.assign(sources.begin() + 2, sources.end());
    } else if (!follow_axes(graph, *node, sources) &&
               !is_position_independent(graph, *node, sources, found.conv != nullptr)) {
      return std::nullopt;
    }
  }
  return found.conv != nullptr && sources == iota(rank) ? std::optional(found) : std::nullopt;
}

// Returns the padding minus the crops, in Pad's order, if both are constant and none is negative.
std::optional<Ints> net_padding(const Graph& graph, const Node& pad, ValueId crops) {
  const Tensor* known_pads = graph.constant(pad.input(1));
  const Tensor* known_crops = graph.constant(crops);
  if (known_pads == nullptr || known_crops == nullptr) return std::nullopt;
  Ints pads = to_ints(*known_pads);
  const Ints cut = to_ints(*known_crops);
  for (size_t i = 0; i < cut.size(); ++i) {
    int64_t& side = pads[i % 2 * (pads.size() / 2) + i / 2 + 1];
    if (cut[i] < 0 || cut[i] > side) return std::nullopt;
    side -= cut[i];
  }
  return pads;
}

ValueId dilate(Builder& b, const Dilation& found, const Ints& block, ValueId crops) {
  const std::optional<Ints> pads = net_padding(b.graph(), *found.pad, crops);
  ops::Conv conv = *found.conv->op.as<ops::Conv>();
  const size_t count = found.conv_sources.size();
  conv.window.auto_pad = "NOTSET";
  conv.window.dilations.assign(count, 1);
  conv.window.pads.assign(2 * count, 0);
  for (size_t i = 0; i < count; ++i) {
    const int64_t source = found.conv_sources[i];
    if (source < 1 || source > std::ssize(block)) continue;
    conv.window.dilations[i] = block[source - 1];
    if (!pads) continue;
    conv.window.pads[i] = (*pads)[source];
    conv.window.pads[count + i] = (*pads)[pads->size() / 2 + source];
  }
  ValueId y = pads ? found.pad->input(0) : found.pad->output();
  for (const Node* node : found.chain) {
    ValueIds inputs = node->inputs;
    inputs[0] = y;
    y = b.graph()
            .add_node(node == found.conv ? Op(conv) : node->op, inputs, 1, node->name)
            .output();
  }
  return pads ? y : crop(b, y, crops, std::ssize(block));
}

// Returns paddings or crops as int64 [count, 2].
ValueId margins(Builder& b, ValueId values, int64_t count) {
  return arrays::reshape(b, arrays::cast_to(b, values, DType::kInt64), b.ints({count, 2}));
}

}  // namespace

ValueId space_to_batch(Builder& b, ValueId x, ValueId block, ValueId paddings) {
  const Ints sizes = block_sizes(b, x, block);
  const int64_t count = std::ssize(sizes);
  const int64_t rank = b.type(x).rank();
  const ValueId rows = b.ints({1, 0, rank - count - 1, 0});
  x = arrays::pad(b, x, b.add(ops::Pad{}, {margins(b, paddings, count), rows}));

  ValueIds split = {b.ints({-1})};
  ValueIds merged = split;
  for (int64_t i = 0; i < count; ++i) {
    const ValueId size = b.ints({sizes[i]});
    merged.push_back(b.add(ops::Div{}, {extents(b, x, i + 1, i + 2), size}));
    split.insert(split.end(), {merged.back(), size});
  }
  merged.push_back(extents(b, x, count + 1, rank));
  split.push_back(merged.back());
  x = b.add(ops::Transpose{.perm = blocks_first(count, rank)}, {reshape_to(b, x, split)});
  return reshape_to(b, x, merged);
}

ValueId batch_to_space(Builder& b, ValueId x, ValueId block, ValueId crops) {
  const Ints sizes = block_sizes(b, x, block);
  const int64_t count = std::ssize(sizes);
  const int64_t rank = b.type(x).rank();
  crops = margins(b, crops, count);
  if (const auto found = find_dilation(b.graph(), x, sizes)) return dilate(b, *found, sizes, crops);

  const ValueId batch = b.ints({-1});
  const ValueId outer = extents(b, x, 1, count + 1);
  const ValueId rest = extents(b, x, count + 1, rank);
  x = reshape_to(b, x, {b.ints(sizes), batch, outer, rest});
  x = b.add(ops::Transpose{.perm = inverse_permutation(blocks_first(count, rank))}, {x});
  x = reshape_to(b, x, {batch, b.add(ops::Mul{}, {outer, b.ints(sizes)}), rest});
  return crop(b, x, crops, count);
}

}  // namespace octavo::nhwc
