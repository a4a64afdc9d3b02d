// The operators that are strided copies.

#include "ops/tensor/movement.h"

#include "base/dtype.h"
#include "runtime/cpu/movement/copy.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

// The output, densely and under `shape`, from a view of the first input.
OpKernel read_view(const PrepareContext& binding, const Shape& shape, Copy::View view,
                   std::string_view kernel = "copy") {
  return {
      [copy = Copy(binding.kernels, binding.dtype(0), shape, std::move(view), {strides_of(shape)})](
          const KernelContext& frame) { copy(frame, frame.input(0), frame.output()); },
      kernel};
}

OpKernel read_transposed(const PrepareContext& binding, const Shape& shape, const Ints& perm) {
  return read_view(binding, permuted(shape, perm), {permuted(strides_of(shape), perm)},
                   "transpose");
}

// Copies between a whole and the pieces that lie side by side in it along `axis`.
OpKernel copy_pieces(const PrepareContext& binding, const Shape& whole,
                     const std::vector<Shape>& pieces, int64_t axis, bool join) {
  const int64_t along = normalize_axis(axis, std::ssize(whole));
  Copy::View place{strides_of(whole)};
  std::vector<Copy> copies;
  for (const Shape& piece : pieces) {
    const Copy::View dense{strides_of(piece)};
    copies.emplace_back(binding.kernels, binding.dtype(0), piece, join ? dense : place,
                        join ? place : dense);
    place.offset += piece[along] * place.strides[along];
  }
  return {[copies = std::move(copies), join](const KernelContext& frame) {
            for (size_t i = 0; i < copies.size(); ++i) {
              copies[i](frame, frame.input(join ? i : 0), frame.output(join ? 0 : i));
            }
          },
          "copy"};
}

}  // namespace

std::optional<OpKernel> prepare_transpose(const PrepareContext& binding) {
  const Shape x = binding.shape(0);
  return read_transposed(binding, x,
                         ops::permutation_of(*binding.op.as<ops::Transpose>(), std::ssize(x)));
}

std::optional<OpKernel> prepare_concat(const PrepareContext& binding) {
  std::vector<Shape> pieces;
  for (size_t i = 0; i < binding.inputs.size(); ++i) pieces.push_back(binding.shape(i));
  return copy_pieces(binding, binding.output_shape(), pieces, binding.op.as<ops::Concat>()->axis,
                     true);
}

std::optional<OpKernel> prepare_split(const PrepareContext& binding) {
  std::vector<Shape> pieces;
  for (size_t i = 0; i < binding.outputs.size(); ++i) pieces.push_back(binding.output_shape(i));
  return copy_pieces(binding, binding.shape(0), pieces, binding.op.as<ops::Split>()->axis, false);
}

std::optional<OpKernel> prepare_slice(const PrepareContext& binding) {
  if (!binding.constant_from(1)) return std::nullopt;
  const auto list = [&](size_t input) { return to_ints(binding.constant(input)); };
  const Shape x = binding.shape(0);
  const std::vector<ops::SliceAxis> axes =
      ops::resolve_slice(x, list(1), list(2), list(3), list(4));
  Copy::View view{strides_of(x)};
  for (size_t i = 0; i < axes.size(); ++i) {
    view.offset += axes[i].start * view.strides[i];
    if (axes[i].count > 1) view.strides[i] *= axes[i].step;
  }
  return read_view(binding, binding.output_shape(), std::move(view));
}

std::optional<OpKernel> prepare_expand(const PrepareContext& binding) {
  const Shape y = binding.output_shape();
  return read_view(binding, y, {broadcast_strides(binding.shape(0), y)});
}

std::optional<OpKernel> prepare_tile(const PrepareContext& binding) {
  const Shape x = binding.shape(0);
  const Shape y = binding.output_shape();
  const Ints strides = strides_of(x);
  Shape shape;
  Copy::View view;
  for (size_t i = 0; i < x.size(); ++i) {
    shape.insert(shape.end(), {y[i] / x[i], x[i]});
    view.strides.insert(view.strides.end(), {0, strides[i]});
  }
  return read_view(binding, shape, std::move(view));
}

std::optional<OpKernel> prepare_depth_to_space(const PrepareContext& binding) {
  const auto& op = *binding.op.as<ops::DepthToSpace>();
  const Shape x = binding.shape(0);
  const int64_t block = op.blocksize;
  const int64_t channels = x[1] / (block * block);
  return op.mode == "DCR" ? read_transposed(binding, {x[0], block, block, channels, x[2], x[3]},
                                            {0, 3, 4, 1, 5, 2})
                          : read_transposed(binding, {x[0], channels, block, block, x[2], x[3]},
                                            {0, 1, 4, 2, 5, 3});
}

std::optional<OpKernel> prepare_space_to_depth(const PrepareContext& binding) {
  const Shape x = binding.shape(0);
  const ops::SpaceToDepth& op = *binding.op.as<ops::SpaceToDepth>();
  const int64_t block = op.blocksize;
  return read_transposed(binding, {x[0], x[1], x[2] / block, block, x[3] / block, block},
                         op.mode == "CRD" ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4});
}

}  // namespace octavo
