// Transpose, and DepthToSpace and SpaceToDepth, which transpose a reshaped input.

#include "ops/tensor/movement.h"
#include "runtime/cpu/movement/copy.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

OpKernel read_transposed(const PrepareContext& node, const Shape& shape, const Ints& perm) {
  return copy_view(node, permuted(shape, perm), {permuted(strides_of(shape), perm)}, "transpose");
}

}  // namespace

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

std::optional<OpKernel> prepare_space_to_depth(const PrepareContext& node) {
  const Shape x = node.shape(0);
  const ops::SpaceToDepth& op = *node.op.as<ops::SpaceToDepth>();
  const int64_t block = op.blocksize;
  return read_transposed(node, {x[0], x[1], x[2] / block, block, x[3] / block, block},
                         op.mode == "CRD" ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4});
}

}  // namespace octavo
