#include "runtime/cpu/matmul/matrices.h"

#include <array>

namespace octavo {

Matrices::Matrices(const Shape& tensor_shape, DType dtype, const Ints& perm)
    : shape(tensor_shape), strides(strides_of(tensor_shape)) {
  for (int64_t& stride : strides) stride *= static_cast<int64_t>(size_of(dtype));
  if (!perm.empty()) {
    shape = permuted(shape, perm);
    strides = permuted(strides, perm);
  }
  while (shape.size() < 2) {
    shape.insert(shape.begin(), 1);
    strides.insert(strides.begin(), 0);
  }
  rows = shape[shape.size() - 2];
  columns = shape.back();
  row_stride = rows == 1 ? 0 : strides[strides.size() - 2];
  column_stride = strides.back();
}

Ints Matrices::batch_strides(const Shape& batch) const {
  Ints result(batch.size(), 0);
  const size_t own = shape.size() - 2;
  for (size_t i = 0; i < own; ++i) result[batch.size() - own + i] = shape[i] == 1 ? 0 : strides[i];
  return result;
}

void multiply_block(const kernels::Kernels& kernels, const kernels::PanelLayout& layout,
                    int64_t panel, const BlockProduct& product) {
  static constexpr std::array<std::byte, 4 * kernels::kMaxLanes * kernels::kLaneBytes> kZeros{};
  std::array<const std::byte*, kMatrixBlockRows> rows{};
  for (int64_t r = 0; r < product.rows; ++r) rows[r] = product.left + r * product.left_stride;
  const kernels::Run run{0, layout.depth()};
  kernels.gemm({product.dot, rows.data(), product.rows, &run, 1,
                product.packed + layout.offset(panel), layout.padded_columns(panel), kZeros.data(),
                0, product.sums, product.sums_stride});
}

}  // namespace octavo
