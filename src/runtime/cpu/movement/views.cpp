// Slice, Expand and Tile, whose output is a strided view of their input.

#include "base/dtype.h"
#include "ops/tensor/movement.h"
#include "runtime/cpu/movement/copy.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {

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

}  // namespace octavo
