// Concat and Split, as one strided copy for each piece.

#include "ops/tensor/movement.h"
#include "runtime/cpu/movement/copy.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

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
