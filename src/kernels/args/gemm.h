// The arguments of the GEMM microkernels, for C[M][N] = bias + A[M][K] B[K][N]. A K group is the
// few successive elements along K that a kernel consumes at once. A panel is the packed weights B
// of a few adjacent columns. kernels/gemm/gemm_kernel.h describes the whole scheme.
#pragma once

#include "kernels/args/elementwise.h"

namespace octavo::kernels {

// K groups that lie next to each other in an input row, `offset` bytes after the row's pointer.
struct KSegment {
  int64_t offset;
  int64_t k_groups;
};

// accumulators[r][c] = bias[r][c] + the dot product of row r's segments with the panel's column c.
struct GemmBlock {
  const std::byte* const* rows;
  int64_t row_count;
  const KSegment* segments;
  int64_t segment_count;
  const std::byte* panel;  // Points at the packed weights of the first segment.
  int64_t columns;         // The panel's padded width.
  const std::byte* bias;
  int64_t bias_stride;      // 0 gives every row the same bias.
  std::byte* accumulators;  // May be `bias`.
  int64_t accumulator_stride;
  const std::byte* prefetch;  // Memory that the caller needs next, to fetch while computing.
  int64_t prefetch_bytes;
  Bounds bounds;  // Float accumulators are clamped to these.

  // Only a problem with constant weights sets the rest.
  const std::byte* packed_rows;  // What GemmKernel::pack_rows() made of `rows`.
  int64_t panel_index;           // Counted through all the groups of a grouped convolution.
  bool is_first_k_block;         // Whether the segments are the first along K.
  bool is_cold;      // Whether the next panel's weights are likely to be outside the cache.
  int64_t k_offset;  // The bytes that the earlier K blocks take in each column of the panel.

  // If given, the kernel requantizes from its registers to the epilogue's output, and stores no
  // accumulators. That needs GemmTraits::requantizes, is_requantization(), and an unpadded panel.
  const EpilogueArgs* epilogue;
  int64_t first_column;  // The panel's place among the epilogue's columns.

  // If not 0, there is one row, and the kernel multiplies it by as many panels as make up
  // kJoinedColumns, which lie this far apart. That needs GemmTraits::joins_panels, and no epilogue.
  int64_t panel_stride;
};

inline constexpr int64_t kJoinedColumns = 64;

// For the broadcast microkernel, a K group fills one SIMD lane, and a panel is [K group][column].
struct BroadcastGemmArgs {
  const GemmBlock& block;  // Copying a block that was just written would stall each call.
  Dot dot;
  // How many K groups are summed in int16 before widening, for Dot::kInt8Headroom. If it is over 1,
  // each segment is cut into blocks of that many K groups. Before each block, the panel has one
  // more lane for each column, with the two values that its int16 accumulators start from.
  int64_t int16_depth = 1;
};

// The sparse product takes up to this many rows of uint8 inputs at a time, transposed.
inline constexpr int64_t kSparseRows = 96;

// transposed[i * kSparseRows + r] = byte i of row r's segments.
struct TransposeRowsArgs {
  const std::byte* const* rows;
  int64_t row_count;
  const KSegment* segments;
  int64_t segment_count;
  std::byte* transposed;
};

// Four outliers of one column, with the offsets of their transposed inputs. An outlier is a weight
// that was taken out of the panel because it could overflow an int16 sum. The first two and the
// last two must have headroom (kernels/gemm/headroom.h).
struct SparseTerm {
  int32_t offsets[4];
  int8_t weights[4];
};

// The sparse product prefetches this many terms ahead, so `terms` needs that much padding.
inline constexpr int64_t kSparseLookahead = 3;

// accumulators[r][c] = bias[c] + the products of row r with terms starts[c] to starts[c + 1] - 1.
struct SparseGemmArgs {
  const std::byte* inputs;  // From transpose_rows().
  int64_t row_count;
  const SparseTerm* terms;
  const int32_t* starts;
  int64_t columns;  // A multiple of Kernels::lanes.
  const std::byte* bias;
  std::byte* accumulators;  // Rows are written four at a time, so up to three more than asked for.
  int64_t accumulator_stride;
};

}  // namespace octavo::kernels
