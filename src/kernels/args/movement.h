// The arguments of the microkernels that only move elements.
#pragma once

#include "kernels/args/types.h"

namespace octavo::kernels {

// to[c][r] = from[r][c], for elements of 1, 2 or 4 bytes. `rows` and `columns` are those of `from`.
struct TransposeArgs {
  int64_t element_bytes;
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;
  int64_t rows;
  int64_t columns;
};

// Copies `rows` rows of at least one byte each.
struct CopyArgs {
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;
  int64_t rows;
  int64_t bytes;
};

// One piece of a rearrangement of each row's bytes: byte i of the 16 at offset `to` is byte
// sources[i] of the 16 at offset `from`. An index of 128 or more leaves that byte to another piece.
// Pieces with the same `to` follow each other, and between them name each byte once.
struct ShufflePiece {
  int32_t from;
  int32_t to;
  uint8_t sources[16];
};

// Applies the same pieces to each of `rows` rows.
struct ShuffleArgs {
  const ShufflePiece* pieces;
  int64_t piece_count;
  int64_t rows;
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;
};

}  // namespace octavo::kernels
