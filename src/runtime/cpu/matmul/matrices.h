// A view of a tensor as a batch of matrices, for products whose operands both change in each run.
#pragma once

#include "runtime/cpu/prepare_context.h"

namespace octavo {

// The last two axes, after transposing by `perm`, are the rows and columns. Strides are in bytes.
struct Matrices {
  Matrices(const Shape& tensor_shape, DType dtype, const Ints& perm = {})
      : Matrices(tensor_shape, strides_of(tensor_shape), 0, dtype, perm) {}

  // A view that starts at element `first`, with strides in elements.
  Matrices(Shape view_shape, Ints view_strides, int64_t first, DType dtype, const Ints& perm)
      : shape(std::move(view_shape)),
        strides(std::move(view_strides)),
        offset(first * element_bytes(dtype)) {
    for (int64_t& stride : strides) stride *= element_bytes(dtype);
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

  // Returns the strides of the leading axes when they are broadcast to the shape `batch`.
  Ints batch_strides(const Shape& batch) const {
    Ints result(batch.size(), 0);
    const size_t own = shape.size() - 2;
    for (size_t i = 0; i < own; ++i)
      result[batch.size() - own + i] = shape[i] == 1 ? 0 : strides[i];
    return result;
  }

  Shape shape;
  Ints strides;
  int64_t offset;
  bool is_omitted = false;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // 0 if there is one row, so that it broadcasts.
  int64_t column_stride;
};

}  // namespace octavo
