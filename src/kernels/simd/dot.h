// The multiply-accumulate of the GEMM and depthwise microkernels, as one struct for each Dot.
//
// Each struct has its vector type, add(accumulator, inputs, weights), and tile_rows(vectors): how
// many rows of a GEMM tile that is `vectors` wide fit in the registers.
#pragma once

#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

#if defined(OCTAVO_AVX512) || defined(OCTAVO_NEON)
constexpr int kPanelVectors = 4;  // These have 32 registers.
#else
constexpr int kPanelVectors = 2;
#endif

// With an intrinsic, GCC 12 copies each accumulator to another register and back in every pass.
#if defined(OCTAVO_X86) && !defined(OCTAVO_EMULATED)
#define OCTAVO_ASSEMBLY
#endif

constexpr int full_tile_rows(int vectors) {
  return vectors < kPanelVectors ? 8 : kLanes == 4 ? 4 : 6;
}

struct FloatDot {
  using Vector = F32;
  static constexpr int tile_rows(int vectors) { return full_tile_rows(vectors); }
  static OCTAVO_INLINE F32 add(F32 acc, F32 x, F32 w) { return multiply_add(x, w, acc); }
};

struct IntegerDot {
  using Vector = I32;
  static constexpr int tile_rows(int vectors) { return full_tile_rows(vectors); }
};

// Both overloads add lane by lane, and wrap on overflow.
OCTAVO_INLINE I32 accumulate(I32 acc, I32 term) {
#if defined(OCTAVO_ASSEMBLY)
  asm("vpaddd %1, %0, %0" : "+v"(acc) : "v"(term));
  return acc;
#else
  return bits_as<I32>(bits_as<U32>(acc) + bits_as<U32>(term));
#endif
}
OCTAVO_INLINE U16 accumulate(U16 acc, U16 term) {
#if defined(OCTAVO_ASSEMBLY)
  asm("vpaddw %1, %0, %0" : "+v"(acc) : "v"(term));
  return acc;
#else
  return acc + term;
#endif
}

// Forces the value to be computed now. The compiler would put that off, and run out of registers.
template <class V>
OCTAVO_INLINE V pinned(V value) {
#if defined(OCTAVO_ASSEMBLY)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

OCTAVO_INLINE I32 low_int16(I32 lanes) { return bits_as<I32>(bits_as<U32>(lanes) << 16) >> 16; }

// In each lane, multiplies two int16 values by two others and adds the products (pmaddwd).
OCTAVO_INLINE I32 int16_products(I32 a, I32 b) {
#if defined(OCTAVO_X86)
  return bits_as<I32>(OCTAVO_X86(madd_epi16)(native(a), native(b)));
#elif defined(OCTAVO_NEON)
  const auto x = bits_as<int16x8_t>(a);
  const auto y = bits_as<int16x8_t>(b);
  return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
  return accumulate(low_int16(a) * low_int16(b), (a >> 16) * (b >> 16));
#endif
}

// Adds the two int16 values of each lane, in int32.
OCTAVO_INLINE I32 int16_sums(U16 pairs) {
#if defined(OCTAVO_X86)
  return int16_products(bits_as<I32>(pairs), splat(int32_t{0x10001}));
#elif defined(OCTAVO_NEON)
  return vpaddlq_s16(bits_as<int16x8_t>(pairs));
#else
  return low_int16(bits_as<I32>(pairs)) + (bits_as<I32>(pairs) >> 16);
#endif
}

// The even and the odd bytes of uint8 inputs and int8 weights, widened to int16.
struct SplitBytes {
  U16 even;
  U16 odd;
};
OCTAVO_INLINE SplitBytes split_inputs(I32 x) {
  return {bits_as<U16>(x) & 0xff, bits_as<U16>(x) >> 8};
}
OCTAVO_INLINE SplitBytes split_weights(I32 w) {
  return {bits_as<U16>(bits_as<I16>(bits_as<U16>(w) << 8) >> 8),
          bits_as<U16>(bits_as<I16>(w) >> 8)};
}

// Multiplies uint8 by int8 and adds adjacent products in int16 (pmaddubsw). Each pair of weights
// must have headroom: be small enough that this sum cannot overflow (kernels/gemm/headroom.h).
OCTAVO_INLINE U16 pair_products(I32 x, I32 w) {
#if defined(OCTAVO_X86)
  return bits_as<U16>(OCTAVO_X86(maddubs_epi16)(native(x), native(w)));
#else
  const SplitBytes a = split_inputs(x);
  const SplitBytes b = split_weights(w);
  return a.even * b.even + a.odd * b.odd;
#endif
}

#if defined(OCTAVO_VNNI)

// AVX-VNNI and AVX-512 VNNI share their mnemonics, and a CPU may have only one of them. The {vex}
// prefix selects AVX-VNNI's encoding.
#if !defined(OCTAVO_ASSEMBLY)
#define OCTAVO_DOT(name) \
  acc = bits_as<I32>(OCTAVO_X86(name##_epi32)(native(acc), native(x), native(w)))
#elif defined(OCTAVO_AVX512)
#define OCTAVO_DOT(name) asm("vp" #name " %2, %1, %0" : "+v"(acc) : "v"(x), "v"(w))
#else
#define OCTAVO_DOT(name) asm("%{vex%} vp" #name " %2, %1, %0" : "+x"(acc) : "x"(x), "x"(w))
#endif

struct Int16Dot : IntegerDot {
  static OCTAVO_INLINE I32 add(I32 acc, I32 x, I32 w) {
    OCTAVO_DOT(dpwssd);
    return acc;
  }
};
struct Int8Dot : IntegerDot {
  static OCTAVO_INLINE I32 add(I32 acc, I32 x, I32 w) {
    OCTAVO_DOT(dpbusd);
    return acc;
  }
};

#else

struct Int16Dot : IntegerDot {
  static OCTAVO_INLINE I32 add(I32 acc, I32 x, I32 w) {
    return accumulate(acc, int16_products(x, w));
  }
};

struct Int8Dot : IntegerDot {
  static constexpr int tile_rows(int /*vectors*/) { return 4; }
  static OCTAVO_INLINE I32 add(I32 acc, I32 x, I32 w) {
#if defined(OCTAVO_NEON_I8MM)
    return vusdotq_s32(acc, bits_as<uint8x16_t>(x), bits_as<int8x16_t>(w));
#elif defined(OCTAVO_NEON_DOT)
    // Both operands of sdot are signed, so 128 is taken off the inputs. The second sdot corrects
    // for that, and is the same for all the rows of a tile.
    const auto inputs = bits_as<int8x16_t>(x);
    const auto weights = bits_as<int8x16_t>(w);
    const int8x16_t top = vdupq_n_s8(-128);
    return vsubq_s32(vdotq_s32(acc, veorq_s8(inputs, top), weights),
                     vdotq_s32(vdupq_n_s32(0), top, weights));
#else
    const SplitBytes a = split_inputs(x);
    const SplitBytes b = split_weights(w);
#if defined(OCTAVO_X86)
    return accumulate(acc, int16_products(bits_as<I32>(a.even), bits_as<I32>(b.even)) +
                               int16_products(bits_as<I32>(a.odd), bits_as<I32>(b.odd)));
#else
    return accumulate(acc, int16_sums(a.even * b.even) + int16_sums(a.odd * b.odd));
#endif
#endif
  }
};

#endif

#if defined(OCTAVO_VNNI) || defined(OCTAVO_NEON_DOT)
constexpr bool kHasInt8Dot = true;
#else
constexpr bool kHasInt8Dot = false;
#endif

#if defined(OCTAVO_X86) || defined(OCTAVO_NEON)
constexpr bool kGainsFromHeadroom = !kHasInt8Dot;
#else
constexpr bool kGainsFromHeadroom = false;
#endif

// Whether pair_products() is a single instruction.
#if defined(OCTAVO_X86)
constexpr bool kHasPairProducts = true;
#else
constexpr bool kHasPairProducts = false;
#endif

struct HeadroomDot : IntegerDot {
  static constexpr int tile_rows(int vectors) { return vectors == 1 ? 8 : kLanes == 4 ? 4 : 5; }
  static OCTAVO_INLINE I32 add(I32 acc, I32 x, I32 w) {
    return accumulate(acc, int16_sums(pair_products(x, w)));
  }
};

}  // namespace
}  // namespace octavo::kernels
