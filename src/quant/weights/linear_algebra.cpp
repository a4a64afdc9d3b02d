#include "quant/weights/linear_algebra.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/memory.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kLaneBytes;

constexpr int64_t kTaskRows = 48;

const std::byte* bytes_of(const void* pointer) { return static_cast<const std::byte*>(pointer); }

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
    work(task, {kernels_, alone});
  });
}

Matrix Algebra::multiply(const Bytes& left, kernels::LaneMatrix right, int64_t columns) const {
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
    right.first += depth * right.depth_stride;
  }
  return result;
}

void Algebra::solve(const Matrix& factor, Matrix& values) const {
  const int64_t columns = values.stride();
  for (int64_t first = 0; first < factor.rows(); first += kAlgebraBlock) {
    const int64_t height = std::min(kAlgebraBlock, factor.rows() - first);
    Matrix known(height, columns);
    accumulate({Dot::kFloat, height, first, columns, factor[first], factor.stride(), values.lanes(),
                known[0], known.stride()});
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
  const kernels::PanelLayout layout(kernels_, product.depth, product.columns);
  const std::shared_ptr<std::byte> packed = allocate(layout.bytes());
  kernels::pack_panels(kernels_, layout, product.right, packed.get());
  const kernels::Run run{0, product.depth};
  const int64_t stride = product.sums_stride * kLaneBytes;
  pool_.parallel_for(ceil_div(product.rows, kTaskRows), [&](int64_t task, int) {
    const int64_t first = task * kTaskRows;
    const int64_t count = std::min(kTaskRows, product.rows - first);
    std::array<const std::byte*, kTaskRows> rows{};
    for (int64_t r = 0; r < count; ++r)
      rows[r] = bytes_of(product.left) + (first + r) * product.left_stride * kLaneBytes;
    for (int64_t panel = 0; panel < layout.panels(); ++panel) {
      std::byte* sums = static_cast<std::byte*>(product.sums) + first * stride +
                        layout.first_column(panel) * kLaneBytes;
      kernels_.gemm({product.dot, rows.data(), count, &run, 1, packed.get() + layout.offset(panel),
                     layout.padded_columns(panel), sums, stride, sums, stride});
    }
  });
}

Matrix Algebra::covariance(std::span<const uint8_t> series, int64_t count) const {
  const int64_t length = round_up(count, kLaneBytes);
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
    accumulate({Dot::kBytes,
                size - first,
                length / kLaneBytes,
                width,
                &series[first * length],
                length / kLaneBytes,
                {bytes_of(shifted.data()), kLaneBytes, length},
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

// Left-looking, by blocks of columns.
void Algebra::factorize(Matrix& matrix) const {
  const int64_t size = matrix.rows();
  const int64_t stride = matrix.stride();
  for (int64_t first = 0; first < size; first += kAlgebraBlock) {
    const int64_t width = std::min(kAlgebraBlock, size - first);
    Matrix negated(width, first);
    for (int64_t r = 0; r < width; ++r)
      std::transform(matrix[first + r], matrix[first + r] + first, negated[r], std::negate());
    accumulate({Dot::kFloat,
                size - first,
                first,
                width,
                matrix[first],
                stride,
                {bytes_of(negated[0]), kLaneBytes, negated.stride() * kLaneBytes},
                matrix[first] + first,
                stride});

    const Matrix inverse = factorize_block(matrix, first, width);
    const int64_t below = first + width;
    if (below == size) break;
    Matrix solved(size - below, width);
    accumulate({Dot::kFloat,
                solved.rows(),
                width,
                width,
                matrix[below] + first,
                stride,
                {bytes_of(inverse[0]), kLaneBytes, inverse.stride() * kLaneBytes},
                solved[0],
                solved.stride()});
    for (int64_t r = 0; r < solved.rows(); ++r)
      std::copy_n(solved[r], width, matrix[below + r] + first);
  }
}

}  // namespace octavo
