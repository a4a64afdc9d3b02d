// The dense algebra of weight fitting, on the engine's own matrix kernel. No result depends on the
// number of threads.
#pragma once

#include <span>

#include "base/threads/thread_pool.h"
#include "kernels/pack.h"

namespace octavo {

// Work proceeds this many columns at a time.
inline constexpr int64_t kAlgebraBlock = 64;

// Row-major floats, with rows padded by zeros to whole vectors.
class Matrix {
 public:
  Matrix() = default;
  Matrix(int64_t rows, int64_t columns)
      : rows_(rows),
        stride_(round_up(columns, kernels::kMaxLanes)),
        values_(DType::kFloat32, {rows, stride_}) {}

  int64_t rows() const { return rows_; }
  int64_t stride() const { return stride_; }
  float* operator[](int64_t row) {
    return reinterpret_cast<float*>(values_.bytes()) + row * stride_;
  }
  const float* operator[](int64_t row) const {
    return reinterpret_cast<const float*>(values_.bytes()) + row * stride_;
  }

  // The part from this row and column on, as a right operand.
  kernels::LaneMatrix lanes(int64_t row = 0, int64_t column = 0) const {
    return {reinterpret_cast<const std::byte*>((*this)[row] + column),
            stride_ * kernels::kLaneBytes, kernels::kLaneBytes};
  }

  // Takes each column's mean from it, and multiplies what is left by `factor`.
  void centre_columns(float factor);

 private:
  int64_t rows_ = 0;
  int64_t stride_ = 0;
  Tensor values_;
};

// A right operand whose columns lie in memory, `stride` floats apart.
inline kernels::LaneMatrix by_columns(const float* first, int64_t stride) {
  return {reinterpret_cast<const std::byte*>(first), kernels::kLaneBytes,
          stride * kernels::kLaneBytes};
}

class Algebra {
 public:
  Algebra(const kernels::Kernels& kernels, ThreadPool& pool) : kernels_(kernels), pool_(pool) {}

  // sums[rows][columns] += left[rows][depth] * right[depth][columns], in lanes, with strides in
  // lanes. Each row of `sums` must reach to the end of its last vector.
  struct Product {
    kernels::Dot dot;
    int64_t rows;
    int64_t depth;
    int64_t columns;
    const void* left;
    int64_t left_stride;
    kernels::LaneMatrix right;
    void* sums;
    int64_t sums_stride;
  };
  void accumulate(const Product& product) const;

  // The product of bytes, counted from 128, with floats.
  struct Bytes {
    const uint8_t* first;
    int64_t rows;
    int64_t depth;
    int64_t stride;
  };
  Matrix multiply(const Bytes& left, kernels::LaneMatrix right, int64_t columns) const;

  // The lower triangle of the covariance of variables that are observed `count` times, at most
  // 2^16. `series` has each one's observations in a row, padded with zeros to a multiple of four.
  Matrix covariance(std::span<const uint8_t> series, int64_t count) const;

  // Replaces the lower triangle of a positive definite matrix A with that of L, where A = L L^T.
  void factorize(Matrix& matrix) const;

  // Replaces B with the X for which L X = B, where L comes from factorize().
  void solve(const Matrix& factor, Matrix& values) const;

  // Shares the threads among many tasks, or gives them all to a single one.
  void for_each(int64_t count, FunctionRef<void(int64_t task, const Algebra& algebra)> work) const;

  const kernels::Kernels& kernels() const { return kernels_; }
  ThreadPool& pool() const { return pool_; }

 private:
  const kernels::Kernels& kernels_;
  ThreadPool& pool_;
};

}  // namespace octavo
