// The product of uint8 inputs with outliers: the few int8 weights that were taken out of a dense
// GEMM because they could overflow its int16 sums. A SIMD lane holds an input row here, not an
// output column as in gemm.h, so an outlier costs nothing in the other columns.
//
// transpose_rows() first lays the inputs out that way. sparse_gemm() then writes each column's bias
// plus its outliers' products as int32 accumulators. kernels/args/gemm.h states both contracts.
#pragma once

#include "kernels/args/gemm.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/dot.h"
#include "kernels/simd/transpose.h"

namespace octavo::kernels {
namespace {

inline void transpose_rows(const TransposeRowsArgs& args) {
  constexpr int64_t kSize = sizeof(SixteenBytes);
  for (int64_t first = 0; first < args.row_count; first += kSize) {
    const std::byte* rows[kSize];
    for (int64_t r = 0; r < kSize; ++r) rows[r] = args.rows[min(first + r, args.row_count - 1)];
    std::byte* to = args.transposed + first;
    for (const KSegment* segment = args.segments; segment != args.segments + args.segment_count;
         ++segment) {
      const int64_t offset = segment->offset;
      const int64_t bytes = segment->k_groups * kLaneBytes;
      for (int64_t i = 0; bytes < kSize && i < bytes; ++i) {
        for (int64_t r = 0; r < kSize; ++r) to[i * kSparseRows + r] = rows[r][offset + i];
      }
      for (int64_t done = 0; bytes >= kSize && done < bytes; done += kSize) {
        const int64_t i = min(done, bytes - kSize);
        transpose_block<SixteenBytes, kSize>([&](int64_t r)
                                                 OCTAVO_FLAT { return rows[r] + offset + i; },
                                             to + i * kSparseRows, kSparseRows);
      }
      to += bytes * kSparseRows;
    }
  }
}

constexpr int kGroupRows = kVectorBytes;  // A group is the rows whose bytes fill one vector.

template <int kGroups>
OCTAVO_INLINE void sparse_column(const SparseGemmArgs& args, int64_t column,
                                 I32 (&out)[kGroups][4]) {
  I32 acc[kGroups][4];
  const I32 bias = splat(load<int32_t>(args.bias + column * kLaneBytes));
#pragma GCC unroll 24
  for (int i = 0; i < 4 * kGroups; ++i) acc[i / 4][i % 4] = bias;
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
        acc[g][v] = HeadroomDot::add(acc[g][v], bits_as<I32>(lanes[v]), weights);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < 4 * kGroups; ++i) out[i / 4][i % 4] = acc[i / 4][i % 4];
}

template <int kGroups>
void sparse_rows(const SparseGemmArgs& shared) {
  if constexpr (kGroups > 1) {
    if (shared.row_count <= (kGroups - 1) * kGroupRows) return sparse_rows<kGroups - 1>(shared);
  }
  const SparseGemmArgs args = shared;  // Stores through std::byte cannot alias a local.
  for (int64_t first = 0; first < args.columns; first += 4) {
    I32 acc[4][kGroups][4];
    for (int64_t c = 0; c < 4; ++c) sparse_column<kGroups>(args, first + c, acc[c]);
      // interleave() works within each 16 bytes, so each four rows lie in the next vector in turn.
#pragma GCC unroll 24
    for (int64_t row = 0; row < kGroups * kGroupRows; row += 4) {
      if (row >= args.row_count) break;
      const auto four = [&](int64_t c) OCTAVO_FLAT {
        return reinterpret_cast<const std::byte*>(&acc[c][row / kGroupRows][row / 4 % 4]) +
               row % kGroupRows / 16 * sizeof(Four32);
      };
      transpose_block<Four32, 4>(
          four, args.accumulators + row * args.accumulator_stride + first * kLaneBytes,
          args.accumulator_stride);
    }
  }
}

inline void sparse_gemm(const SparseGemmArgs& args) { sparse_rows<kSparseRows / kGroupRows>(args); }

}  // namespace
}  // namespace octavo::kernels
