// The uint8 x int8 GEMM microkernels for Arm's dot product and matrix multiply extensions. They
// read the rows in place, and keep a tile of accumulators that is up to 16 columns wide in
// registers.
//
// `Cpu` has the one instruction as a static function, so that the tests can run whole layers on a
// model of it.
#pragma once

#include "kernels/args/dedicated_gemm.h"
#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

static_assert(kLanes == 4);

using U64 = uint64_t __attribute__((vector_size(kVectorBytes)));

template <int64_t kCount, class Body>
OCTAVO_INLINE void unrolled(const Body& body) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < kCount; ++i) body(i);
}

// The by-element sdot multiplies a vector of weights by one lane of a vector of inputs, so one load
// of a row serves four K groups. Both operands are signed: flipping an input's top bit subtracts
// 128 from it, and the bias makes up for that. A full tile has 20 accumulators and 5 input vectors.
template <class Cpu>
struct SdotTile {
  static constexpr int kMaxRows = kSdotRows;
  static constexpr int kRowStep = 1;

  template <int kRows, int kVectors>
  static OCTAVO_INLINE void multiply(const GemmBlock& block, int64_t first, int64_t /*height*/) {
    I32 acc[kRows][kVectors];
    const std::byte* rows[kRows];
    unrolled<kRows>([&](int64_t r) OCTAVO_FLAT {
      rows[r] = block.rows[first + r];
      unrolled<kVectors>([&](int64_t v) OCTAVO_FLAT {
        acc[r][v] = load<I32>(block.bias + (first + r) * block.bias_stride + v * kVectorBytes);
      });
    });
    const std::byte* panel = block.panel;
    U8 inputs[kRows];
    for (int64_t i = 0; i < block.segment_count; ++i) {
      int64_t at = block.segments[i].offset;
      const int64_t end = at + block.segments[i].k_groups * kSdotKr;
      for (; at <= end - kVectorBytes; at += kVectorBytes) {
        unrolled<kRows>([&](int64_t r)
                            OCTAVO_FLAT { inputs[r] = as_int8(load<U8>(rows[r] + at)); });
        add_k_group<0>(acc, inputs, panel);
        add_k_group<1>(acc, inputs, panel);
        add_k_group<2>(acc, inputs, panel);
        add_k_group<3>(acc, inputs, panel);
      }
#pragma GCC unroll 1
      for (; at != end; at += kSdotKr) {
        unrolled<kRows>([&](int64_t r) OCTAVO_FLAT {
          inputs[r] = as_int8(bits_as<U8>(I32{load<int32_t>(rows[r] + at)}));
        });
        add_k_group<0>(acc, inputs, panel);
      }
    }
    const int64_t stride = block.accumulator_stride;
    std::byte* out = block.accumulators + first * stride;
    unrolled<kRows>([&](int64_t r) OCTAVO_FLAT {
      unrolled<kVectors>(
          [&](int64_t v) OCTAVO_FLAT { store(out + r * stride + v * kVectorBytes, acc[r][v]); });
    });
  }

  static OCTAVO_INLINE U8 as_int8(U8 inputs) {
    return inputs ^ uint8_t { kSdotInputOffset };
  }

  template <int kLane, int kRows, int kVectors>
  static OCTAVO_INLINE void add_k_group(I32 (&acc)[kRows][kVectors], const U8 (&inputs)[kRows],
                                        const std::byte*& panel) {
    // Loading these first spares a core that runs in order from waiting for each.
    U8 weights[kVectors];
    unrolled<kVectors>([&](int64_t v)
                           OCTAVO_FLAT { weights[v] = load<U8>(panel + v * kVectorBytes); });
    unrolled<kVectors>([&](int64_t v) OCTAVO_FLAT {
      unrolled<kRows>([&](int64_t r) OCTAVO_FLAT {
        acc[r][v] = Cpu::template sdot<kLane>(acc[r][v], weights[v], inputs[r]);
      });
    });
    panel += kVectors * kVectorBytes;
  }
};

// usmmla multiplies 2 rows of 8 uint8 by 2 columns of 8 int8, and adds that to the 2 x 2
// accumulators of one vector. A full tile has 24 of those.
template <class Cpu>
struct I8mmTile {
  static constexpr int kMaxRows = kI8mmRows;
  static constexpr int kRowStep = 2;

  // If `height` is odd, the last row is paired with itself.
  template <int kRows, int kVectors>
  static OCTAVO_INLINE void multiply(const GemmBlock& block, int64_t first, int64_t height) {
    constexpr int kPairs = kRows / 2;
    const auto row = [&](int64_t r)
                         OCTAVO_FLAT { return first + (r == kRows - 1 ? height - 1 : r); };
    I32 acc[kPairs][2 * kVectors];
    const std::byte* rows[kRows];
    unrolled<kRows>([&](int64_t r) OCTAVO_FLAT { rows[r] = block.rows[row(r)]; });
    unrolled<kPairs>([&](int64_t p) OCTAVO_FLAT {
      unrolled<kVectors>([&](int64_t v) OCTAVO_FLAT {
        const std::byte* bias = block.bias + v * kVectorBytes;
        const I32 upper = load<I32>(bias + row(2 * p) * block.bias_stride);
        const I32 lower = load<I32>(bias + row(2 * p + 1) * block.bias_stride);
        acc[p][2 * v] = halves<0>(upper, lower);
        acc[p][2 * v + 1] = halves<1>(upper, lower);
      });
    });
    const std::byte* panel = block.panel;
    for (int64_t i = 0; i < block.segment_count; ++i) {
      int64_t at = block.segments[i].offset;
      const int64_t end = at + block.segments[i].k_groups * kI8mmKr;
      U8 inputs[2][kPairs];
      for (; at <= end - kVectorBytes; at += kVectorBytes) {
        unrolled<kPairs>([&](int64_t p) OCTAVO_FLAT {
          const U8 upper = load<U8>(rows[2 * p] + at);
          const U8 lower = load<U8>(rows[2 * p + 1] + at);
          inputs[0][p] = halves<0>(upper, lower);
          inputs[1][p] = halves<1>(upper, lower);
        });
        add_k_group(acc, inputs[0], panel);
        add_k_group(acc, inputs[1], panel);
      }
      if (at == end) continue;
      unrolled<kPairs>([&](int64_t p) OCTAVO_FLAT {
        inputs[0][p] = bits_as<U8>(
            U64{load<uint64_t>(rows[2 * p] + at), load<uint64_t>(rows[2 * p + 1] + at)});
      });
      add_k_group(acc, inputs[0], panel);
    }
    const int64_t stride = block.accumulator_stride;
    std::byte* out = block.accumulators;
    unrolled<kPairs>([&](int64_t p) OCTAVO_FLAT {
      unrolled<kVectors>([&](int64_t v) OCTAVO_FLAT {
        std::byte* to = out + v * kVectorBytes;
        store(to + row(2 * p) * stride, halves<0>(acc[p][2 * v], acc[p][2 * v + 1]));
        store(to + row(2 * p + 1) * stride, halves<1>(acc[p][2 * v], acc[p][2 * v + 1]));
      });
    });
  }

  template <int kPairs, int kBlocks>
  static OCTAVO_INLINE void add_k_group(I32 (&acc)[kPairs][kBlocks], const U8 (&inputs)[kPairs],
                                        const std::byte*& panel) {
    unrolled<kBlocks>([&](int64_t v) OCTAVO_FLAT {
      const U8 weights = load<U8>(panel + v * kVectorBytes);
      unrolled<kPairs>([&](int64_t p)
                           OCTAVO_FLAT { acc[p][v] = Cpu::usmmla(acc[p][v], inputs[p], weights); });
    });
    panel += kBlocks * kVectorBytes;
  }

  // Joins the low or the high halves of two vectors. That turns two rows into two blocks of both
  // rows, and back.
  template <int kHalf, class V>
  static OCTAVO_INLINE V halves(V a, V b) {
    return bits_as<V>(__builtin_shufflevector(bits_as<U64>(a), bits_as<U64>(b), kHalf, 2 + kHalf));
  }
};

// Each size is a function of its own, so that it has all the registers and
// benchmarks/inner_loops.py finds it by name.
template <class Tile, int kRows, int kVectors>
__attribute__((noinline)) void arm_tile(const GemmBlock& block, int64_t first, int64_t height) {
  if constexpr (kRows > Tile::kRowStep) {
    if (height <= kRows - Tile::kRowStep)
      return arm_tile<Tile, kRows - Tile::kRowStep, kVectors>(block, first, height);
  }
  Tile::template multiply<kRows, kVectors>(block, first, height);
}

template <class Tile, int kVectors = kArmPanelColumns / kLanes>
void arm_gemm(const GemmBlock& block) {
  if constexpr (kVectors > 1) {
    if (block.columns < int64_t{kVectors} * kLanes) return arm_gemm<Tile, kVectors - 1>(block);
  }
  for (int64_t row = 0; row < block.row_count; row += Tile::kMaxRows)
    arm_tile<Tile, Tile::kMaxRows, kVectors>(block, row,
                                             min(Tile::kMaxRows, block.row_count - row));
}

}  // namespace
}  // namespace octavo::kernels
