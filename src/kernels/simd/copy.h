// The microkernel that copies strided rows. For a short row, a call of memcpy would cost more than
// the copy. Each row is moved in pieces of one size, of which the last overlaps the one before.
#pragma once

#include "kernels/args/movement.h"
#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

template <int64_t kPiece>
void copy_in_pieces(const CopyArgs& shared) {
  if constexpr (kPiece > 1) {
    if (shared.bytes < kPiece) return copy_in_pieces<kPiece / 2>(shared);
  }
  const CopyArgs args = shared;
  const int64_t last = args.bytes - kPiece;
  for (int64_t r = 0; r < args.rows; ++r) {
    const std::byte* from = args.from + r * args.from_stride;
    std::byte* to = args.to + r * args.to_stride;
    for (int64_t at = 0; at < last; at += kPiece) __builtin_memcpy(to + at, from + at, kPiece);
    __builtin_memcpy(to + last, from + last, kPiece);
  }
}

inline void copy_rows(const CopyArgs& args) {
  constexpr int64_t kLongRow = 1024;
  if (args.bytes < kLongRow) return copy_in_pieces<kVectorBytes>(args);
  for (int64_t r = 0; r < args.rows; ++r)
    __builtin_memcpy(args.to + r * args.to_stride, args.from + r * args.from_stride, args.bytes);
}

}  // namespace
}  // namespace octavo::kernels
