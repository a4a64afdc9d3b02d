#include "quant/weights/linear_algebra.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/memory.h"
#include "base/vectorized.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::Element;

constexpr int64_t kTaskRows = kernels::kMaxStridedRows;

Element left_type(Dot dot) {
  return dot == Dot::kFloat   ? Element::kFloat
         : dot == Dot::kInt16 ? Element::kInt16
                              : Element::kUInt8;
}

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

void centred_floats(const uint8_t* from, int64_t count, float* to) {
  vectorized([=] {
    std::transform(from, from + count, to,
                   [](int value) { return static_cast<float>(value - 128); });
  });
}

}  // namespace

void Matrix::centre_columns(float factor) {
  const int64_t rows = rows_;
  const int64_t columns = columns_;
  const int64_t stride = stride_;
  float* const values = (*this)[0];
  const auto centre = [&](int64_t first, auto width) {
    std::array<double, width> sums{};
    for (int64_t r = 0; r < rows; ++r) {
      for (size_t c = 0; c < width; ++c) sums[c] += values[r * stride + first + c];
    }
    std::array<float, width> means;
    for (size_t c = 0; c < width; ++c)
      means[c] = static_cast<float>(sums[c] / static_cast<double>(rows));
    for (int64_t r = 0; r < rows; ++r) {
      float* row = values + r * stride + first;
      for (size_t c = 0; c < width; ++c) row[c] = (row[c] - means[c]) * factor;
    }
  };
  // The sums of a fixed number of columns stay in registers.
  if (columns == 1) return centre(0, std::integral_constant<size_t, 1>());
  vectorized([&] {
    for (int64_t first = 0; first < columns; first += kernels::kMaxLanes)
      centre(first, std::integral_constant<size_t, kernels::kMaxLanes>());
  });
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
  // Each worker converts the rows of its task, which then stay in its cache.
  Matrix converted(pool_.size(), kTaskRows * std::min(kSlice, left.depth));
  for (int64_t first = 0; first < left.depth; first += kSlice) {
    const int64_t depth = std::min(kSlice, left.depth - first);
    const auto convert = [&](int64_t first_row, int64_t count, int worker) -> const void* {
      const bool is_dense = left.stride == depth;
      for (int64_t r = 0; r < (is_dense ? 1 : count); ++r) {
        centred_floats(left.first + (first_row + r) * left.stride + first,
                       is_dense ? count * depth : depth, converted[worker] + r * depth);
      }
      return converted[worker];
    };
    accumulate(
        {Dot::kFloat, left.rows, depth, columns, nullptr, depth, right, result[0], result.stride()},
        convert);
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
    vectorized([&] {
      for (int64_t i = first; i < first + height; ++i) {
        float* __restrict sums = known[i - first];
        for (int64_t j = first; j < i; ++j) {
          const float* earlier = values[j];
          for (int64_t c = 0; c < columns; ++c) sums[c] += factor[i][j] * earlier[c];
        }
        float* row = values[i];
        for (int64_t c = 0; c < columns; ++c) row[c] = (row[c] - sums[c]) / factor[i][i];
      }
    });
  }
}

void Algebra::accumulate(const Product& product) const {
  if (product.dot == Dot::kInt8 && kernels().gains_from_headroom)
    return accumulate_widened(product);
  const int64_t row_bytes = product.left_stride * bytes_of(left_type(product.dot));
  accumulate(product, [&](int64_t first, int64_t, int) -> const void* {
    return static_cast<const std::byte*>(product.left) + first * row_bytes;
  });
}

void Algebra::accumulate(const Product& product, LeftRows left_rows) const {
  if (product.depth == 0 || product.rows == 0) return;
  const auto gemm = kernels::select_gemm(
      {.input_type = left_type(product.dot),
       .weight_type = product.dot == Dot::kFloat ? Element::kFloat : Element::kInt8,
       .columns = product.columns,
       .channels = product.depth,
       .max_kr = kSeriesAlignment},
      cpu_);
  const std::shared_ptr<std::byte> packed = allocate(gemm->packed_bytes());
  pool_.parallel_for(gemm->panels(), [&](int64_t panel, int) {
    gemm->pack_panel(product.right.from_column(panel * gemm->nr), gemm->columns(panel),
                     packed.get() + gemm->panel_offset(panel));
  });
  const int64_t left_stride = product.left_stride * bytes_of(gemm->input_type);
  const int64_t stride = product.result_stride * kernels::kAccumulatorBytes;
  pool_.parallel_for(ceil_div(product.rows, kTaskRows), [&](int64_t task, int worker) {
    const int64_t first = task * kTaskRows;
    const int64_t count = std::min(kTaskRows, product.rows - first);
    const auto* left = static_cast<const std::byte*>(left_rows(first, count, worker));
    for (int64_t panel = 0; panel < gemm->panels(); ++panel) {
      run_strided(*gemm, {left, left_stride, count, packed.get() + gemm->panel_offset(panel),
                          gemm->padded_columns(panel),
                          static_cast<std::byte*>(product.result) + first * stride +
                              panel * gemm->nr * kernels::kAccumulatorBytes,
                          stride, true});
    }
  });
}

void Algebra::accumulate_widened(const Product& product) const {
  constexpr int64_t kSlice = 512;
  // The kernel reads whole K groups, whose padding has weights of zero.
  const int64_t stride = round_up(std::min(kSlice, product.depth), kSeriesAlignment);
  const int64_t room = std::min(kTaskRows, product.rows) * stride;
  std::vector<int16_t> widened(pool_.size() * room);
  for (int64_t first = 0; first < product.depth; first += kSlice) {
    Product slice = product;
    slice.dot = Dot::kInt16;
    slice.left_stride = stride;
    slice.depth = std::min(kSlice, product.depth - first);
    slice.right.first += first * product.right.channel_stride;
    accumulate(slice, [&](int64_t first_row, int64_t count, int worker) -> const void* {
      int16_t* const to = &widened[worker * room];
      const auto* from = static_cast<const std::byte*>(product.left) + first;
      for (int64_t r = 0; r < count; ++r) {
        kernels().widen(from + (first_row + r) * product.left_stride,
                        reinterpret_cast<std::byte*>(to + r * stride), slice.depth);
      }
      return to;
    });
  }
}

Matrix Algebra::covariance(std::span<const uint8_t> series, int64_t count) const {
  const int64_t length = round_up(count, kSeriesAlignment);
  const int64_t size = std::ssize(series) / length;
  std::vector<double> totals(size);
  pool_.parallel_for(size, [&](int64_t i, int) {
    const std::span<const uint8_t> row = series.subspan(i * length, length);
    totals[i] = vectorized([&] { return std::accumulate(row.begin(), row.end(), 0); });
  });
  // The kernel's second operand is signed, so the exact sums are those of x (y - 128).
  Matrix result(size, size);
  const auto multiply_block = [&](int64_t block, const Algebra& algebra) {
    const int64_t first = block * kAlgebraBlock;
    const int64_t width = std::min(kAlgebraBlock, size - first);
    const auto shifted = std::make_unique_for_overwrite<uint8_t[]>(width * length);
    std::ranges::transform(series.subspan(first * length, width * length), shifted.get(),
                           [](uint8_t value) { return static_cast<uint8_t>(value ^ 128U); });
    const Product product{Dot::kInt8,
                          size - first,
                          length,
                          width,
                          &series[first * length],
                          length,
                          {reinterpret_cast<const std::byte*>(shifted.get()), 1, length},
                          result[first] + first,
                          result.stride()};
    algebra.accumulate(product);
  };
  // With enough blocks for all threads, each thread packs its own, and none has to wait.
  const int64_t blocks = ceil_div(size, kAlgebraBlock);
  if (blocks >= int64_t{2} * pool_.size()) {
    for_each(blocks, multiply_block);
  } else {
    for (int64_t block = 0; block < blocks; ++block) multiply_block(block, *this);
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
