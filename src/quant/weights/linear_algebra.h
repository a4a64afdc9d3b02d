// The linear algebra that GPTQ needs: matrix products, covariance, Cholesky factorization and
// triangular solves. It runs on the engine's GEMM kernels. No result depends on the thread count.
#pragma once

#include <span>

#include "base/threads/thread_pool.h"
#include "kernels/gemm/gemm_kernel.h"

namespace octavo {

// The blocked algorithms take this many columns at a time.
inline constexpr int64_t kAlgebraBlock = 64;

// Row-major floats, with rows padded by zeros to whole vectors.
class Matrix {
 public:
  static constexpr int64_t kElementBytes = sizeof(float);

  Matrix() = default;
  Matrix(int64_t rows, int64_t columns)
      : rows_(rows),
        columns_(columns),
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

  // Returns the submatrix that starts at this row and column, as the right operand of a product.
  kernels::WeightMatrix submatrix(int64_t row = 0, int64_t column = 0) const {
    return {reinterpret_cast<const std::byte*>((*this)[row] + column), stride_ * kElementBytes,
            kElementBytes};
  }

  // Subtracts each column's mean, and then multiplies by `factor`.
  void centre_columns(float factor);

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t stride_ = 0;
  Tensor values_;
};

// Returns a column-major right operand, whose columns start `stride` floats apart.
inline kernels::WeightMatrix by_columns(const float* first, int64_t stride) {
  return {reinterpret_cast<const std::byte*>(first), sizeof(float), stride * Matrix::kElementBytes};
}

class Algebra {
 public:
  Algebra(const kernels::Kernels& kernels, ThreadPool& pool) : cpu_{kernels}, pool_(pool) {}

  // result[rows][columns] += left[rows][depth] * right[depth][columns], in float, or as uint8 or
  // int16 times int8 into int32. Strides are in elements. The rows of `result` must be padded as
  // those of a Matrix.
  struct Product {
    kernels::Dot dot;
    int64_t rows;
    int64_t depth;
    int64_t columns;
    const void* left;
    int64_t left_stride;
    kernels::WeightMatrix right;
    void* result;
    int64_t result_stride;
  };
  void accumulate(const Product& product) const;

  // multiply() returns (left - 128) * right, for a uint8 `left` and a float `right`.
  struct UInt8Matrix {
    const uint8_t* first;
    int64_t rows;
    int64_t depth;
    int64_t stride;
  };
  Matrix multiply(const UInt8Matrix& left, kernels::WeightMatrix right, int64_t columns) const;

  // Returns the lower triangle of the covariance of variables that are observed `count` times, at
  // most 2^16. `series` has each one's observations in a row, zero-padded to kSeriesAlignment.
  static constexpr int64_t kSeriesAlignment = 4;
  Matrix covariance(std::span<const uint8_t> series, int64_t count) const;

  // Replaces the lower triangle of a positive definite matrix L Lᵀ with its Cholesky factor L.
  void factorize(Matrix& matrix) const;

  // Replaces B with the X for which L X = B, where L comes from factorize().
  void solve(const Matrix& factor, Matrix& values) const;

  // Runs the tasks in parallel, each with a one-thread Algebra. A single task gets all the threads.
  void for_each(int64_t count, FunctionRef<void(int64_t task, const Algebra& algebra)> work) const;

  const kernels::Kernels& kernels() const { return cpu_.kernels; }
  ThreadPool& pool() const { return pool_; }

 private:
  // Computes a product whose left operand is made as it is needed. `left_rows` returns `count` rows
  // from row `first` on, which must stay valid until that worker asks again.
  using LeftRows = FunctionRef<const void*(int64_t first, int64_t count, int worker)>;
  void accumulate(const Product& product, LeftRows left_rows) const;

  // Computes a uint8 x int8 product in int16, which is faster on a CPU with no int8 dot product.
  void accumulate_widened(const Product& product) const;

  CpuInfo cpu_;
  ThreadPool& pool_;
};

}  // namespace octavo
