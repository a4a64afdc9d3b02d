// The models follow the pseudocode in the Arm Architecture Reference Manual and in Intel's Software
// Developer's Manual. Where the hardware would raise an exception, they assert.
#include "kernels/emulated_dedicated.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "kernels/simd/amx_gemm.h"
#include "kernels/simd/arm_gemm.h"

namespace octavo::kernels {
namespace {

template <class A, class B>
uint32_t dot(const void* a, const void* b, int count) {
  uint32_t sum = 0;
  for (int i = 0; i < count; ++i) sum += static_cast<const A*>(a)[i] * static_cast<const B*>(b)[i];
  return sum;
}

const std::byte* byte_at(const U8& vector, int64_t index) {
  return reinterpret_cast<const std::byte*>(&vector) + index;
}

struct ArmModel {
  template <int kLane>
  __attribute__((noinline)) static I32 sdot(I32 acc, U8 a, U8 b) {
    U32 sums = bits_as<U32>(acc);
    for (int64_t e = 0; e < 4; ++e)
      sums[e] += dot<int8_t, int8_t>(byte_at(a, 4 * e), byte_at(b, int64_t{4} * kLane), 4);
    return bits_as<I32>(sums);
  }

  __attribute__((noinline)) static I32 usmmla(I32 acc, U8 a, U8 b) {
    U32 sums = bits_as<U32>(acc);
    for (int64_t e = 0; e < 4; ++e)
      sums[e] += dot<uint8_t, int8_t>(byte_at(a, e / 2 * 8), byte_at(b, e % 2 * 8), 8);
    return bits_as<I32>(sums);
  }
};

// The configuration is kept as bytes, so that the kernel's own struct for it is under test too.
struct TileState {
  std::array<uint8_t, 64> config{};
  uint32_t tiles[8][16][16];
  int64_t loads = 0;

  int palette() const { return config[0]; }
  int row_bytes(int tile) const { return config[16 + 2 * tile] + 256 * config[17 + 2 * tile]; }
  int rows(int tile) const { return config[48 + tile]; }

  void check_usable(int tile) const {
    OCTAVO_ASSERT(palette() == 1 && tile < 8 && rows(tile) > 0 && row_bytes(tile) % 4 == 0);
  }

  void configure(const void* from) {
    std::memcpy(config.data(), from, config.size());
    OCTAVO_ASSERT(palette() == 1 && std::count(&config[1], &config[16], 0) == 15);
    for (int tile = 0; tile < 16; ++tile) {
      OCTAVO_ASSERT(rows(tile) <= (tile < 8 ? 16 : 0) && row_bytes(tile) <= 64);
      OCTAVO_ASSERT((rows(tile) == 0) == (row_bytes(tile) == 0));
    }
    std::memset(tiles, 0, sizeof(tiles));
    ++loads;
  }

  void load(int tile, const std::byte* from, int64_t stride) {
    check_usable(tile);
    std::memset(tiles[tile], 0, sizeof(tiles[tile]));
    for (int r = 0; r < rows(tile); ++r)
      std::memcpy(tiles[tile][r], from + r * stride, row_bytes(tile));
  }

  void store(int tile, std::byte* to, int64_t stride) const {
    check_usable(tile);
    for (int r = 0; r < rows(tile); ++r)
      std::memcpy(to + r * stride, tiles[tile][r], row_bytes(tile));
  }

  template <class Input>
  void multiply(int c, int a, int b) {
    for (const int tile : {c, a, b}) check_usable(tile);
    OCTAVO_ASSERT(c != a && c != b && a != b);
    OCTAVO_ASSERT(rows(c) == rows(a) && row_bytes(c) == row_bytes(b) &&
                  row_bytes(a) == 4 * rows(b));
    for (int m = 0; m < rows(c); ++m) {
      for (int k = 0; k < row_bytes(a) / 4; ++k) {
        for (int n = 0; n < row_bytes(c) / 4; ++n)
          tiles[c][m][n] += dot<Input, int8_t>(&tiles[a][m][k], &tiles[b][k][n], 4);
      }
    }
  }
};

thread_local TileState state;

template <class Input>
struct AmxModel {
  static void ldtilecfg(const TileConfig& config) { state.configure(&config); }
  static void sttilecfg(TileConfig& config) { std::memcpy(&config, state.config.data(), 64); }

  template <int kTile>
  static void tileloadd(const std::byte* from, int64_t stride) {
    state.load(kTile, from, stride);
  }
  template <int kTile>
  static void tilestored(std::byte* to, int64_t stride) {
    state.store(kTile, to, stride);
  }
  template <int kSums, int kUnsigned, int kSigned>
  static void tdpbusd() {
    state.multiply<Input>(kSums, kUnsigned, kSigned);
  }
};

}  // namespace

Kernels with_modelled_gemm(Kernels base, Isa isa) {
  OCTAVO_ASSERT(isa == Isa::kAmx || base.lanes == kLanes);
  base.isa = isa;
  base.dedicated_gemm = isa == Isa::kAmx       ? amx_gemm<AmxModel<uint8_t>>
                        : isa == Isa::kNeonDot ? arm_gemm<SdotTile<ArmModel>>
                                               : arm_gemm<I8mmTile<ArmModel>>;
  return base;
}

void faulty_amx_gemm(const GemmBlock& block) { amx_gemm<AmxModel<int8_t>>(block); }

int64_t tile_configuration_loads() { return state.loads; }

void configure_tiles_as_another_library() {
  std::array<uint8_t, 64> config{1};
  config[16] = 32;
  config[48] = 3;
  state.configure(config.data());
}

}  // namespace octavo::kernels
