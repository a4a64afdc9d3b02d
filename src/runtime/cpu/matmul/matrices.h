// A view of a tensor as a batch of matrices, for products whose operands both change in each run.
#pragma once

#include "runtime/cpu/prepare_context.h"
#include "runtime/cpu/strided_walk.h"

namespace octavo {

// The last two axes, after the permutation, are the rows and columns. Strides are in bytes.
struct Matrices {
  Matrices(const Shape& tensor_shape, DType dtype, const Ints& perm = {});

  // Returns the strides of the leading axes when they are broadcast to the shape `batch`.
  Ints batch_strides(const Shape& batch) const;

  Shape shape;
  Ints strides;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // 0 if there is one row, so that it broadcasts.
  int64_t column_stride;
};

}  // namespace octavo
