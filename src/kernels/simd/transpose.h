// Matrix transposition, in square blocks of 16-byte rows.
#pragma once

#include "kernels/args/movement.h"
#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

using Four32 = uint32_t __attribute__((vector_size(16)));
using Eight16 = uint16_t __attribute__((vector_size(16)));
using SixteenBytes = uint8_t __attribute__((vector_size(16)));

OCTAVO_INLINE void zip(Four32 a, Four32 b, Four32* out) {
  out[0] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  out[1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
}

OCTAVO_INLINE void zip(Eight16 a, Eight16 b, Eight16* out) {
  out[0] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
  out[1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

OCTAVO_INLINE void zip(SixteenBytes a, SixteenBytes b, SixteenBytes* out) {
  out[0] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  out[1] =
      __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

// Zipping the first half of the rows with the second rotates the bits of an element's (row, column)
// index by one place, so log2(size) rounds swap the two.
template <class Row, int64_t kSize, class From>
OCTAVO_INLINE void transpose_block(const From& row_at, std::byte* to, int64_t to_stride) {
  Row rows[kSize];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSize; ++i) rows[i] = load<Row>(row_at(i));
#pragma GCC unroll 4
  for (int64_t round = 1; round < kSize; round *= 2) {
    Row zipped[kSize];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSize / 2; ++i) zip(rows[i], rows[i + kSize / 2], zipped + 2 * i);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSize; ++i) rows[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSize; ++i) store(to + i * to_stride, rows[i]);
}

// Interleaves three color planes, as most image models' inputs need. The compiler vectorizes it.
template <class T>
void interleave_three(const std::byte* __restrict from, int64_t stride, std::byte* __restrict to,
                      int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t plane = 0; plane < 3; ++plane) {
      store(to + (3 * i + plane) * sizeof(T), load<T>(from + plane * stride + i * sizeof(T)));
    }
  }
}

template <class T, class Row>
void transpose_matrix(const TransposeArgs& shared) {
  const TransposeArgs args = shared;
  constexpr int64_t kElementBytes = sizeof(T);
  constexpr int64_t kSize = sizeof(Row) / kElementBytes;
  if (args.rows == 3 && args.to_stride == 3 * kElementBytes) {
    return interleave_three<T>(args.from, args.from_stride, args.to, args.columns);
  }
  const auto from = [&](int64_t r, int64_t c) {
    return args.from + r * args.from_stride + c * kElementBytes;
  };
  const auto to = [&](int64_t r, int64_t c) {
    return args.to + c * args.to_stride + r * kElementBytes;
  };
  if (args.columns < kSize && args.rows > args.columns) {
    for (int64_t c = 0; c < args.columns; ++c) {
#pragma GCC unroll 4
      for (int64_t r = 0; r < args.rows; ++r) store(to(r, c), load<T>(from(r, c)));
    }
    return;
  }
  if (args.rows < kSize || args.columns < kSize) {
    for (int64_t r = 0; r < args.rows; ++r) {
      for (int64_t c = 0; c < args.columns; ++c) store(to(r, c), load<T>(from(r, c)));
    }
    return;
  }
  // kLineRows input rows fill whole cache lines of the output. At the edges, blocks overlap.
  constexpr int64_t kLineRows = 64 / kElementBytes;
  for (int64_t first_row = 0; first_row < args.rows; first_row += kLineRows) {
    for (int64_t column = 0; column < args.columns; column += kSize) {
      const int64_t c = min(column, args.columns - kSize);
      for (int64_t row = first_row; row < min(first_row + kLineRows, args.rows); row += kSize) {
        const int64_t r = min(row, args.rows - kSize);
        transpose_block<Row, kSize>([&](int64_t i) OCTAVO_FLAT { return from(r + i, c); }, to(r, c),
                                    args.to_stride);
      }
    }
  }
}

inline void transpose(const TransposeArgs& args) {
  if (args.element_bytes == 1) {
    transpose_matrix<uint8_t, SixteenBytes>(args);
  } else if (args.element_bytes == 2) {
    transpose_matrix<uint16_t, Eight16>(args);
  } else {
    transpose_matrix<uint32_t, Four32>(args);
  }
}

}  // namespace
}  // namespace octavo::kernels
