// The GEMM microkernel for Intel's Advanced Matrix Extensions (AMX). Four tile registers hold 2 x 2
// tiles of 16 x 16 accumulators. Each step along K loads two tiles of inputs and two of weights for
// four tdpbusd. args/dedicated_gemm.h has the layouts.
//
// `Cpu` has the instructions as static functions, so that the tests can run this on a model of
// them.
#pragma once

#include "kernels/args/dedicated_gemm.h"

namespace octavo::kernels {
namespace {

// The operand of ldtilecfg and sttilecfg, as Intel's Software Developer's Manual lays it out.
struct alignas(64) TileConfig {
  uint8_t palette;
  uint8_t start_row;
  uint8_t reserved[14];
  uint16_t row_bytes[16];
  uint8_t rows[16];
};

// Each thread has a configuration, which other libraries may change or release between calls.
// Loading it is slow and reading it is not, so it is loaded only if it differs.
template <class Cpu>
void configure_tiles() {
  static constexpr TileConfig kFullTiles{.palette = 1,
                                         .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                                         .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
  TileConfig current;
  Cpu::sttilecfg(current);
  if (__builtin_memcmp(&current, &kFullTiles, sizeof(current)) != 0) Cpu::ldtilecfg(kFullTiles);
}

// The bytes of each row that one call multiplies. Both ends are multiples of kAmxTileDepth.
struct AmxDepths {
  int64_t begin;
  int64_t end;
};

// Multiplies one or two tiles of rows by one or two tiles of columns. Registers 0 to 3 hold the
// accumulators, 4 and 5 the inputs, and 6 and 7 the weights.
template <class Cpu, bool kTall, bool kWide>
__attribute__((noinline)) void amx_tiles(const GemmBlock& block, const AmxRowsHeader& header,
                                         AmxDepths depths, int64_t row, int64_t column) {
  constexpr int64_t kRight = kAmxTileSide * kLaneBytes;
  const int64_t bias_stride = block.bias_stride;
  const std::byte* bias = block.bias + row * bias_stride + column * kAccumulatorBytes;
  Cpu::template tileloadd<0>(bias, bias_stride);
  if (kWide) Cpu::template tileloadd<1>(bias + kRight, bias_stride);
  if (kTall) Cpu::template tileloadd<2>(bias + kAmxTileSide * bias_stride, bias_stride);
  if (kTall && kWide)
    Cpu::template tileloadd<3>(bias + kAmxTileSide * bias_stride + kRight, bias_stride);

  const int64_t input_stride = header.stride;
  const std::byte* inputs = block.packed_rows + sizeof(header) + row * input_stride;
  const int64_t columns = block.columns;
  const std::byte* panel = block.panel - block.k_offset * columns + column * kAmxKr;
  const int64_t last = header.depth - kAmxTileDepth;
  for (int64_t k = depths.begin; k < depths.end; k += kAmxTileDepth) {
    const std::byte* weights = panel + (k < last ? k : last) * columns;
    Cpu::template tileloadd<4>(inputs + k, input_stride);
    Cpu::template tileloadd<6>(weights, columns * kAmxKr);
    Cpu::template tdpbusd<0, 4, 6>();
    if (kWide) Cpu::template tileloadd<7>(weights + kRight, columns * kAmxKr);
    if (kWide) Cpu::template tdpbusd<1, 4, 7>();
    if (kTall) Cpu::template tileloadd<5>(inputs + kAmxTileSide * input_stride + k, input_stride);
    if (kTall) Cpu::template tdpbusd<2, 5, 6>();
    if (kTall && kWide) Cpu::template tdpbusd<3, 5, 7>();
  }

  const int64_t stride = block.accumulator_stride;
  std::byte* out = block.accumulators + row * stride + column * kAccumulatorBytes;
  Cpu::template tilestored<0>(out, stride);
  if (kWide) Cpu::template tilestored<1>(out + kRight, stride);
  if (kTall) Cpu::template tilestored<2>(out + kAmxTileSide * stride, stride);
  if (kTall && kWide) Cpu::template tilestored<3>(out + kAmxTileSide * stride + kRight, stride);
}

// Reads and writes the accumulators of whole tiles, so up to 15 rows more than it is asked for.
template <class Cpu>
void amx_gemm(const GemmBlock& block) {
  configure_tiles<Cpu>();
  AmxRowsHeader header;
  __builtin_memcpy(&header, block.packed_rows, sizeof(header));
  int64_t end = block.k_offset;
  for (int64_t i = 0; i < block.segment_count; ++i) end += block.segments[i].k_groups * kAmxKr;
  // A tile that straddles K blocks belongs to the one in which it starts.
  const auto next_tile = [](int64_t k) { return (k + kAmxTileDepth - 1) & -kAmxTileDepth; };
  const AmxDepths depths{next_tile(block.k_offset), next_tile(end)};
  for (int64_t row = 0; row < block.row_count; row += 2 * kAmxTileSide) {
    for (int64_t column = 0; column < block.columns; column += 2 * kAmxTileSide) {
      const bool is_wide = block.columns - column > kAmxTileSide;
      const auto tiles = block.row_count - row > kAmxTileSide
                             ? is_wide ? amx_tiles<Cpu, true, true> : amx_tiles<Cpu, true, false>
                         : is_wide ? amx_tiles<Cpu, false, true>
                                   : amx_tiles<Cpu, false, false>;
      tiles(block, header, depths, row, column);
    }
  }
}

}  // namespace
}  // namespace octavo::kernels
