// The operators that are strided copies. The output of Slice, Expand, Tile or Transpose is a
// strided view of the input. Pixel shuffles and SpaceToDepth transpose a reshaped input. Concat and
// Split make one copy for each piece.

#include "base/dtype.h"
#include "ops/operands.h"
#include "ops/tensor/movement.h"
#include "runtime/cpu/movement/copy.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

// Returns an op kernel that copies a view of the first input, of this shape, to the dense output.
OpKernel copy_view(const PrepareContext& node, const Shape& shape, Copy::View view,
                   std::string_view kernel = "copy") {
  return {
      [copy = Copy(node.cpu.kernels, node.dtype(0), shape, std::move(view), {strides_of(shape)})](
          const KernelContext& context) { copy(context, context.input(0), context.output()); },
      kernel};
}

OpKernel read_transposed(const PrepareContext& node, const Shape& shape, const Ints& perm) {
  return copy_view(node, permuted(shape, perm), {permuted(strides_of(shape), perm)}, "transpose");
}

// Copies between a whole and the pieces that lie side by side in it along `axis`.
OpKernel copy_pieces(const PrepareContext& node, const Shape& whole,
                     const std::vector<Shape>& pieces, int64_t axis, bool join) {
  const int64_t along = normalize_axis(axis, std::ssize(whole));
  Copy::View within_whole{strides_of(whole)};
  std::vector<Copy> copies;
  for (const Shape& piece : pieces) {
    const Copy::View dense{strides_of(piece)};
    copies.emplace_back(node.cpu.kernels, node.dtype(0), piece, join ? dense : within_whole,
                        join ? within_whole : dense);
    within_whole.offset += piece[along] * within_whole.strides[along];
  }
  return {[copies = std::move(copies), join](const KernelContext& context) {
            for (size_t i = 0; i < copies.size(); ++i) {
              copies[i](context, context.input(join ? i : 0), context.output(join ? 0 : i));
            }
          },
          "copy"};
}

}  // namespace

std::optional<OpKernel> prepare_slice(const PrepareContext& node) {
  if (!node.constant_from(1)) return std::nullopt;
  const auto list = [&](size_t input) { return to_ints(node.constant(input)); };
  const Shape x = node.shape(0);
  const std::vector<ops::SliceAxis> axes =
      ops::resolve_slice(x, list(1), list(2), list(3), list(4));
  Copy::View view{strides_of(x)};
  for (size_t i = 0; i < axes.size(); ++i) {
    view.offset += axes[i].start * view.strides[i];
    if (axes[i].count > 1) view.strides[i] *= axes[i].step;
  }
  return copy_view(node, node.output_shape(), std::move(view));
}

std::optional<OpKernel> prepare_expand(const PrepareContext& node) {
  const Shape y = node.output_shape();
  return copy_view(node, y, {broadcast_strides(node.shape(0), y)});
}

std::optional<OpKernel> prepare_tile(const PrepareContext& node) {
  const Shape x = node.shape(0);
  const Shape y = node.output_shape();
  const Ints strides = strides_of(x);
  Shape shape;
  Copy::View view;
  for (size_t i = 0; i < x.size(); ++i) {
    shape.insert(shape.end(), {y[i] / x[i], x[i]});
    view.strides.insert(view.strides.end(), {0, strides[i]});
  }
  return copy_view(node, shape, std::move(view));
}

std::optional<OpKernel> prepare_transpose(const PrepareContext& node) {
  const Shape x = node.shape(0);
  return read_transposed(node, x,
                         ops::permutation_of(*node.op.as<ops::Transpose>(), std::ssize(x)));
}

std::optional<OpKernel> prepare_depth_to_space(const PrepareContext& node) {
  const auto& op = *node.op.as<ops::DepthToSpace>();
  const Shape x = node.shape(0);
  const int64_t block = op.blocksize;
  const int64_t channels = x[1] / (block * block);
  return op.mode == "DCR"
             ? read_transposed(node, {x[0], block, block, channels, x[2], x[3]}, {0, 3, 4, 1, 5, 2})
             : read_transposed(node, {x[0], channels, block, block, x[2], x[3]},
                               {0, 1, 4, 2, 5, 3});
}

std::optional<OpKernel> prepare_pixel_shuffle(const PrepareContext& node) {
  const auto& op = *node.op.as<engine::PixelShuffle>();
  const Shape x = node.shape(0);
  const Shape y = node.output_shape();
  const Ints from = strides_of(x);
  const Ints to =
      op.channels_first ? permuted(strides_of(y), to_channels_last(std::ssize(y))) : strides_of(y);
  const int64_t area = element_count(op.block);
  const int64_t channels = x.back() / area;
  const Ints within = strides_of(op.block);
  // The axes of the copy: the batch, each spatial axis and its block, and the channels.
  Shape shape = {x[0]};
  Copy::View source{{from[0]}};
  Copy::View target{{to[0]}};
  const auto add = [&](int64_t size, int64_t from_stride, int64_t to_stride) {
    shape.push_back(size);
    source.strides.push_back(from_stride);
    target.strides.push_back(to_stride);
  };
  const auto add_channels = [&] { add(channels, op.block_last ? area : 1, to.back()); };
  for (size_t i = 0; i < op.block.size(); ++i) {
    if (op.channels_first && i + 1 == op.block.size()) add_channels();
    add(x[i + 1], from[i + 1], to[i + 1] * op.block[i]);
    add(op.block[i], within[i] * (op.block_last ? 1 : channels), to[i + 1]);
  }
  if (!op.channels_first) add_channels();
  // If the last block is not contiguous, the longer axis before it makes the better inner loop.
  if (op.channels_first && source.strides.back() != 1) {
    for (Ints* list : {&shape, &source.strides, &target.strides})
      std::swap(list->back(), (*list)[list->size() - 2]);
  }
  return OpKernel{
      [copy = Copy(node.cpu.kernels, node.dtype(0), shape, source, target)](
          const KernelContext& context) { copy(context, context.input(0), context.output()); },
      "transpose"};
}

std::optional<OpKernel> prepare_space_to_depth(const PrepareContext& node) {
  const Shape x = node.shape(0);
  const ops::SpaceToDepth& op = *node.op.as<ops::SpaceToDepth>();
  const int64_t block = op.blocksize;
  return read_transposed(node, {x[0], x[1], x[2] / block, block, x[3] / block, block},
                         op.mode == "CRD" ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4});
}

std::optional<OpKernel> prepare_concat(const PrepareContext& node) {
  std::vector<Shape> pieces;
  for (size_t i = 0; i < node.inputs.size(); ++i) pieces.push_back(node.shape(i));
  return copy_pieces(node, node.output_shape(), pieces, node.op.as<ops::Concat>()->axis, true);
}

std::optional<OpKernel> prepare_split(const PrepareContext& node) {
  std::vector<Shape> pieces;
  for (size_t i = 0; i < node.outputs.size(); ++i) pieces.push_back(node.output_shape(i));
  return copy_pieces(node, node.shape(0), pieces, node.op.as<ops::Split>()->axis, false);
}

}  // namespace octavo
