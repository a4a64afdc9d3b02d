// The shapes of the microkernels behind Kernels::dedicated_gemm. They take a GemmBlock whose panel
// has the default layout, [K group][column][kr]. They leave prefetching to the hardware.
#pragma once

#include "kernels/args/gemm.h"

namespace octavo::kernels {

// On Arm, a panel has 4, 8, 12 or 16 columns.
inline constexpr int64_t kArmPanelColumns = 16;

// The sdot microkernel subtracts kSdotInputOffset from each input.
inline constexpr int64_t kSdotRows = 5;
inline constexpr int64_t kSdotKr = 4;
inline constexpr int32_t kSdotInputOffset = 128;

inline constexpr int64_t kI8mmRows = 6;
inline constexpr int64_t kI8mmKr = 8;

// An AMX tile register has 16 rows of 64 bytes. It holds 16 x 16 accumulators, or 16 rows of 64
// inputs, or the weights of 16 columns for 16 K groups. A panel has 16, 32, 48 or 64 columns.
inline constexpr int64_t kAmxTileSide = 16;
inline constexpr int64_t kAmxTileDepth = 64;
inline constexpr int64_t kAmxKr = 4;

// The AMX microkernel reads only packed rows. They follow this header, `stride` bytes apart, and
// zeros complete the last tile of 16 rows. Each holds the `depth` inputs of all its segments. If
// the last inputs do not fill a tile, zeros come before them: that tile is multiplied by the last
// 64 weights of each column, so the weights need no padding. `depth` is at least 64.
struct AmxRowsHeader {
  int64_t depth;
  int64_t stride;
  int64_t unused[6];  // Keeps the rows aligned to cache lines.
};

}  // namespace octavo::kernels
