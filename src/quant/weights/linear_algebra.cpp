#include "quant/weights/linear_algebra.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/memory.h"

namespace octavo {
namespace {

using kernels::Dot;

constexpr int64_t kTaskRows = kernels::kMaxStridedRows;

// Factorizes the diagonal block at `first` and returns the inverse of its factor.
Matrix factorize_block(Matrix& matrix, int64_t first, int64_t size) {
  Matrix inverse(size, size);
  for (int64_t i = 0; i < size; ++i) {
    float* row = matrix[first + i] + first;
    for (int64_t j = 0; j <= i; ++j) {
      const float* other = matrix[first + j] + first;
      const double rest = row[j] - std::inner_product(row, row + j, other, 0.0);
      // Rounding must not take a pivot to zero.
      row[j] = static_cast<float>(j < i ? rest / other[j]
                                        : std::sqrt(std::max({rest, 1e-6 * row[j], 1e-12})));
    }
    inverse[i][i] = 1;
    for (int64_t k = 0; k < i; ++k) {
      for (int64_t j = 0; j <= k; ++j) inverse[i][j] -= row[k] * inverse[k][j];
    }
    for (int64_t j = 0; j <= i; ++j) inverse[i][j] /= row[i];
  }
  return inverse;
}

}  // namespace

void Matrix::centre_columns(float factor) {
  std::vector<double> sums(stride_);
  for (int64_t r = 0; r < rows_; ++r)
    std::transform(sums.begin(), sums.end(), (*this)[r], sums.begin(), std::plus());
  Floats means;
  for (const double sum : sums)
    means.push_back(static_cast<float>(sum / static_cast<double>(rows_)));
  for (int64_t r = 0; r < rows_; ++r) {
    float* row = (*this)[r];
    for (int64_t c = 0; c < stride_; ++c) row[c] = (row[c] - means[c]) * factor;
  }
}

void Algebra::for_each(int64_t count, FunctionRef<void(int64_t, const Algebra&)> work) const {
  if (count == 1) return work(0, *this);
  pool_.parallel_for(count, [&](int64_t task, int) {
    ThreadPool alone(1);
    work(task, {cpu_.kernels, alone});
  });
}

Matrix Algebra::multiply(const UInt8Matrix& left, kernels::WeightMatrix right,
                         int64_t columns) const {
  constexpr int64_t kSlice = 256;
  Matrix result(left.rows, columns);
  Matrix slice(left.rows, std::min(kSlice, left.depth));
  for (int64_t first = 0; first < left.depth; first += kSlice) {
    const int64_t depth = std::min(kSlice, left.depth - first);
    pool_.parallel_for(ceil_div(left.rows, kTaskRows), [&](int64_t task, int) {
      for (int64_t r = task * kTaskRows; r < std::min((task + 1) * kTaskRows, left.rows); ++r) {
        const uint8_t* from = left.first + r * left.stride + first;
        std::transform(from, from + depth, slice[r],
                       [](int value) { return static_cast<float>(value - 128); });
      }
    });
    accumulate({Dot::kFloat, left.rows, depth, columns, slice[0], slice.stride(), right, result[0],
                result.stride()});
    right.first += depth * right.channel_stride;
  }
  return result;
}

void Algebra::solve(const Matrix& factor, Matrix& values) const {
  const int64_t columns = values.stride();
  for (int64_t first = 0; first < factor.rows(); first += kAlgebraBlock) {
    const int64_t height = std::min(kAlgebraBlock, factor.rows() - first);
    Matrix known(height, columns);
    accumulate({Dot::kFloat, height, first, columns, factor[first], factor.stride(),
                values.submatrix(), known[0], known.stride()});
    for (int64_t i = first; i < first + height; ++i) {
      float* __restrict sums = known[i - first];
      for (int64_t j = first; j < i; ++j) {
        const float* earlier = values[j];
        for (int64_t c = 0; c < columns; ++c) sums[c] += factor[i][j] * earlier[c];
      }
      float* row = values[i];
      for (int64_t c = 0; c < columns; ++c) row[c] = (row[c] - sums[c]) / factor[i][i];
    }
  }
}

void Algebra::accumulate(const Product& product) const {
  if (product.depth == 0 || product.rows == 0) return;
  using kernels::Element;
  const bool is_float = product.dot == Dot::kFloat;
  const auto gemm =
      kernels::select_gemm({.input_type = is_float ? Element::kFloat : Element::kUInt8,
                            .weight_type = is_float ? Element::kFloat : Element::kInt8,
                            .columns = product.columns,
                            .channels = product.depth,
                            .max_kr = kSeriesAlignment},
                           cpu_);
  const std::shared_ptr<std::byte> packed = allocate(gemm->packed_bytes());
  gemm->pack(product.right, packed.get());
  const int64_t left_stride = product.left_stride * bytes_of(gemm->input_type);
  const int64_t stride = product.result_stride * kernels::kAccumulatorBytes;
  pool_.parallel_for(ceil_div(product.rows, kTaskRows), [&](int64_t task, int) {
    const int64_t first = task * kTaskRows;
    for (int64_t panel = 0; panel < gemm->panels(); ++panel) {
      run_strided(*gemm, {static_cast<const std::byte*>(product.left) + first * left_stride,
                          left_stride, std::min(kTaskRows, product.rows - first),
                          packed.get() + gemm->panel_offset(panel), gemm->padded_columns(panel),
                          static_cast<std::byte*>(product.result) + first * stride +
                              panel * gemm->nr * kernels::kAccumulatorBytes,
                          stride, true});
    }
  });
}

Matrix Algebra::covariance(std::span<const uint8_t> series, int64_t count) const {
  const int64_t length = round_up(count, kSeriesAlignment);
  const int64_t size = std::ssize(series) / length;
  std::vector<double> totals(size);
  for (int64_t i = 0; i < size; ++i) {
    const std::span<const uint8_t> row = series.subspan(i * length, length);
    totals[i] = std::accumulate(row.begin(), row.end(), 0);
  }
  // The kernel's second operand is signed, so the exact sums are those of x (y - 128).
  Matrix result(size, size);
  std::vector<uint8_t> shifted(kAlgebraBlock * length);
  for (int64_t first = 0; first < size; first += kAlgebraBlock) {
    const int64_t width = std::min(kAlgebraBlock, size - first);
    std::ranges::transform(series.subspan(first * length, width * length), shifted.begin(),
                           [](uint8_t value) { return static_cast<uint8_t>(value ^ 128U); });
    accumulate({Dot::kInt8,
                size - first,
                length,
                width,
                &series[first * length],
                length,
                {reinterpret_cast<const std::byte*>(shifted.data()), 1, length},
                result[first] + first,
                result.stride()});
  }
  const double share = 1.0 / static_cast<double>(count);
  pool_.parallel_for(size, [&](int64_t i, int) {
    float* row = result[i];
    for (int64_t j = 0; j <= i; ++j) {
      row[j] = static_cast<float>(
          (std::bit_cast<int32_t>(row[j]) + totals[i] * (128 - totals[j] * share)) * share);
    }
    std::fill(row + i + 1, row + std::min(result.stride(), round_up(i + 1, kAlgebraBlock)), 0.0F);
  });
  return result;
}

// This is the left-looking blocked Cholesky factorization.
void Algebra::factorize(Matrix& matrix) const {
  const int64_t size = matrix.rows();
  const int64_t stride = matrix.stride();
  for (int64_t first = 0; first < size; first += kAlgebraBlock) {
    const int64_t width = std::min(kAlgebraBlock, size - first);
    Matrix negated(width, first);
    for (int64_t r = 0; r < width; ++r)
      std::transform(matrix[first + r], matrix[first + r] + first, negated[r], std::negate());
    accumulate({Dot::kFloat, size - first, first, width, matrix[first], stride,
                by_columns(negated[0], negated.stride()), matrix[first] + first, stride});

    const Matrix inverse = factorize_block(matrix, first, width);
    const int64_t below = first + width;
    if (below == size) break;
    Matrix solved(size - below, width);
    accumulate({Dot::kFloat, solved.rows(), width, width, matrix[below] + first, stride,
                by_columns(inverse[0], inverse.stride()), solved[0], solved.stride()});
    for (int64_t r = 0; r < solved.rows(); ++r)
      std::copy_n(solved[r], width, matrix[below + r] + first);
  }
}

}  // namespace octavo
