// The microkernel that rearranges the bytes of each row, 16 at a time, as channel shuffles need.
#pragma once

#include "kernels/args/movement.h"
#include "kernels/simd/transpose.h"

namespace octavo::kernels {
namespace {

// Returns table[indices[i]] in byte i, or 0 where the index is 128 or more.
OCTAVO_INLINE SixteenBytes look_up(SixteenBytes table, SixteenBytes indices) {
#if defined(OCTAVO_X86)
  return bits_as<SixteenBytes>(
      _mm_shuffle_epi8(bits_as<__m128i>(table), bits_as<__m128i>(indices)));
#elif defined(OCTAVO_NEON)
  return vqtbl1q_u8(table, indices);
#else
  SixteenBytes result;
  for (int i = 0; i < 16; ++i) result[i] = indices[i] < 16 ? table[indices[i]] : 0;
  return result;
#endif
}

// Shuffles kRows rows, starting at `row`. Each 16 bytes of output are the OR of the pieces that
// share their offset, since a piece gives 0 for the bytes that it leaves to the others.
template <int kRows>
OCTAVO_INLINE void shuffle_rows(const ShuffleArgs& args, int64_t row) {
  const std::byte* from = args.from + row * args.from_stride;
  std::byte* to = args.to + row * args.to_stride;
  const ShufflePiece* const end = args.pieces + args.piece_count;
  for (const ShufflePiece* piece = args.pieces; piece != end;) {
    const int64_t offset = piece->to;
    SixteenBytes bytes[kRows] = {};
    for (; piece != end && piece->to == offset; ++piece) {
      const auto sources = load<SixteenBytes>(piece->sources);
      for (int r = 0; r < kRows; ++r)
        bytes[r] |= look_up(load<SixteenBytes>(from + r * args.from_stride + piece->from), sources);
    }
    for (int r = 0; r < kRows; ++r) store(to + r * args.to_stride + offset, bytes[r]);
  }
}

inline void shuffle_bytes(const ShuffleArgs& shared) {
  const ShuffleArgs args = shared;
  int64_t row = 0;
  for (; row + 4 <= args.rows; row += 4) shuffle_rows<4>(args, row);
  for (; row < args.rows; ++row) shuffle_rows<1>(args, row);
}

}  // namespace
}  // namespace octavo::kernels
