// Products of matrices that both change from run to run, so that the right one is packed on the
// fly.
#pragma once

#include "kernels/pack.h"
#include "runtime/cpu/prepare_context.h"
#include "runtime/cpu/strided_walk.h"

namespace octavo {

// The rows of the left matrix that are multiplied at a time.
inline constexpr int64_t kMatrixBlockRows = 48;

// A tensor, possibly transposed, as a batch of matrices. Strides are in bytes.
struct Matrices {
  Matrices(const Shape& tensor_shape, DType dtype, const Ints& perm = {});

  // For a walk over `batch`, to which this one's batch is broadcast.
  Ints batch_strides(const Shape& batch) const;

  Shape shape;
  Ints strides;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // 0 if there is one row, so that it broadcasts.
  int64_t column_stride;
};

// sums[r] = (row r of the left matrix) times one panel of the right, for at most
// kMatrixBlockRows rows.
struct BlockProduct {
  kernels::Dot dot;
  const std::byte* left;
  int64_t left_stride;
  int64_t rows;
  const std::byte* packed;  // All the panels.
  std::byte* sums;
  int64_t sums_stride;
};

void multiply_block(const kernels::Kernels& kernels, const kernels::PanelLayout& layout,
                    int64_t panel, const BlockProduct& product);

}  // namespace octavo
