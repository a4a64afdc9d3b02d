// Products with a few scattered weights. A lane holds a row here, where in gemm it holds a column,
// so that a weight costs nothing in the columns that have none in its place.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/dot.h"
#include "kernels/simd/transpose.h"

namespace octavo::kernels {
namespace {

inline void to_columns(const ColumnsArgs& args) {
  constexpr int64_t kSize = sizeof(SixteenBytes);
  for (int64_t first = 0; first < args.row_count; first += kSize) {
    const std::byte* rows[kSize];
    for (int64_t r = 0; r < kSize; ++r) rows[r] = args.rows[least(first + r, args.row_count - 1)];
    std::byte* to = args.columns + first;
    for (const Run* run = args.runs; run != args.runs + args.run_count; ++run) {
      const int64_t offset = run->offset;
      const int64_t bytes = run->lanes * kLaneBytes;
      for (int64_t i = 0; bytes < kSize && i < bytes; ++i) {
        for (int64_t r = 0; r < kSize; ++r) to[i * kSparseRows + r] = rows[r][offset + i];
      }
      for (int64_t done = 0; bytes >= kSize && done < bytes; done += kSize) {
        const int64_t i = least(done, bytes - kSize);
        transpose_block<SixteenBytes, kSize>([&](int64_t r)
                                                 OCTAVO_FLAT { return rows[r] + offset + i; },
                                             to + i * kSparseRows, kSparseRows);
      }
      to += bytes * kSparseRows;
    }
  }
}

constexpr int kGroupRows = kVectorBytes;

template <int kGroups>
OCTAVO_INLINE void sparse_column(const SparseArgs& args, int64_t column, I32 (&out)[kGroups][4]) {
  I32 sums[kGroups][4];
  const I32 initial = splat(load<int32_t>(args.initial + column * kLaneBytes));
#pragma GCC unroll 24
  for (int i = 0; i < 4 * kGroups; ++i) sums[i / 4][i % 4] = initial;
  const SparseTerm* const end = args.terms + args.starts[column + 1];
  for (const SparseTerm* term = args.terms + args.starts[column]; term != end; ++term) {
    const I32 weights = splat(load<int32_t>(term->weights));
#pragma GCC unroll 4
    for (const int32_t offset : term[kSparseLookahead].offsets) {
      __builtin_prefetch(args.inputs + offset);
      if (kGroups > 1) __builtin_prefetch(args.inputs + offset + kGroups * kGroupRows - 1);
    }
#pragma GCC unroll 6
    for (int64_t g = 0; g < kGroups; ++g) {
      const auto rows = [&](int input) OCTAVO_FLAT {
        return load<U8>(args.inputs + term->offsets[input] + g * kGroupRows);
      };
      U8 lanes[4];
      interleave(rows(0), rows(1), rows(2), rows(3), lanes);
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v)
        sums[g][v] = HeadroomDot::add(sums[g][v], bits_as<I32>(lanes[v]), weights);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < 4 * kGroups; ++i) out[i / 4][i % 4] = sums[i / 4][i % 4];
}

template <int kGroups>
void sparse_rows(const SparseArgs& shared) {
  if constexpr (kGroups > 1) {
    if (shared.row_count <= (kGroups - 1) * kGroupRows) return sparse_rows<kGroups - 1>(shared);
  }
  const SparseArgs args = shared;  // Stores through std::byte cannot alias a local.
  for (int64_t first = 0; first < args.columns; first += 4) {
    I32 sums[4][kGroups][4];
    for (int64_t c = 0; c < 4; ++c) sparse_column<kGroups>(args, first + c, sums[c]);
      // Zipping works within each 16 bytes, so successive fours of rows lie in successive vectors.
#pragma GCC unroll 24
    for (int64_t row = 0; row < kGroups * kGroupRows; row += 4) {
      if (row >= args.row_count) break;
      const auto four = [&](int64_t c) OCTAVO_FLAT {
        return reinterpret_cast<const std::byte*>(&sums[c][row / kGroupRows][row / 4 % 4]) +
               row % kGroupRows / 16 * sizeof(FourWords);
      };
      transpose_block<FourWords, 4>(four, args.sums + row * args.sums_stride + first * kLaneBytes,
                                    args.sums_stride);
    }
  }
}

inline void sparse(const SparseArgs& args) { sparse_rows<kSparseRows / kGroupRows>(args); }

}  // namespace
}  // namespace octavo::kernels
