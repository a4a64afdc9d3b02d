// The affine microkernel, which scales, shifts, clamps and converts a matrix as AffineArgs says. It
// takes four vectors at a time, which share the tests for its optional stages and fill one vector
// of bytes. An `extent` says which lanes of a vector are valid: all, or only the first few.
#pragma once

#include "kernels/args/affine.h"
#include "kernels/simd/bytes.h"

namespace octavo::kernels {
namespace {

// As many int16 values as a vector has lanes.
using HalfI16 = int16_t __attribute__((vector_size(kVectorBytes / 2)));

OCTAVO_INLINE I32 load_int16(const std::byte* from, Whole /*extent*/) {
#if defined(OCTAVO_X86) && !defined(OCTAVO_EMULATED)
  I32 lanes;  // GCC 12 would widen each half by itself.
  asm("vpmovsxwd %1, %0" : "=v"(lanes) : "v"(load<HalfI16>(from)));
  return lanes;
#else
  return __builtin_convertvector(load<HalfI16>(from), I32);
#endif
}
OCTAVO_INLINE I32 load_int16(const std::byte* from, Part part) {
  const U8 few = load_few(from, 2 * part.lanes);
  return load_int16(reinterpret_cast<const std::byte*>(&few), Whole{});
}

OCTAVO_INLINE void store_int16(std::byte* to, I32 value, Whole /*extent*/) {
  store(to, __builtin_convertvector(value, HalfI16));
}
OCTAVO_INLINE void store_int16(std::byte* to, I32 value, Part part) {
  const HalfI16 lanes[2] = {__builtin_convertvector(value, HalfI16)};
#if defined(OCTAVO_AVX512) && !defined(OCTAVO_EMULATED)
  _mm256_mask_storeu_epi16(to, mask_of(part), bits_as<__m256i>(lanes[0]));
#elif defined(OCTAVO_AVX512)
  __builtin_memcpy(to, lanes, 2 * part.lanes);
#else
  copy_few(to, lanes, 2 * part.lanes);
#endif
}

// Narrows two int32 vectors to one of int16. Lanes saturate at INT16_MAX, and must be >= INT16_MIN.
OCTAVO_INLINE I16 pack_int16(I32 a, I32 b) {
#if defined(OCTAVO_X86)
  using U64 = uint64_t __attribute__((vector_size(kVectorBytes)));
  const auto both = bits_as<U64>(OCTAVO_X86(packs_epi32)(native(a), native(b)));
#if defined(OCTAVO_AVX512)
  return bits_as<I16>(__builtin_shufflevector(both, both, 0, 2, 4, 6, 1, 3, 5, 7));
#else
  return bits_as<I16>(__builtin_shufflevector(both, both, 0, 2, 1, 3));
#endif
#else
  const I32 top = splat(int32_t{INT16_MAX});
  return __builtin_shufflevector(bits_as<I16>(a < top ? a : top), bits_as<I16>(b < top ? b : top),
                                 0, 2, 4, 6, 8, 10, 12, 14);
#endif
}

// Calls body(vector, its first column) for `kVectors` vectors from `column` on.
template <int kVectors, class Body>
OCTAVO_INLINE void unrolled(int64_t column, const Body& body) {
#pragma GCC unroll 4
  for (int64_t v = 0; v < kVectors; ++v) body(v, column + v * kLanes);
}

template <Element kElement, class Extent>
OCTAVO_INLINE F32 load_as_float(const std::byte* row, int64_t c, Extent extent) {
  if constexpr (kElement == Element::kFloat) return load<F32>(row + c * kLaneBytes, extent);
  if constexpr (kElement == Element::kUInt8) return to_float(load_bytes(row + c, extent));
  if constexpr (kElement == Element::kInt16) return to_float(load_int16(row + 2 * c, extent));
  return to_float(load<I32>(row + c * kLaneBytes, extent));
}

// One row of the matrix.
template <Element kInput, Element kOutput, bool kHasOther>
struct AffineRow {
  const AffineArgs& args;
  const UInt8Rounder& bytes;
  const std::byte* x;
  const std::byte* other;
  std::byte* y;
  RowFactors factors;

  template <int kVectors, class Extent>
  OCTAVO_INLINE void run(int64_t column, Extent extent) const {
    F32 values[kVectors];
    const auto update = [&](const auto& function) OCTAVO_FLAT {
      unrolled<kVectors>(
          column, [&](int64_t v, int64_t c) OCTAVO_FLAT { values[v] = function(values[v], c); });
    };
    unrolled<kVectors>(column, [&](int64_t v, int64_t c) OCTAVO_FLAT {
      values[v] = load_as_float<kInput>(x, c, extent);
    });
    if (args.row_factors != nullptr)
      update([&](F32 v, int64_t) OCTAVO_FLAT { return (v - factors.offset) * factors.scale; });
    if (args.scales != nullptr)
      update([&](F32 v, int64_t c) OCTAVO_FLAT { return v * load<F32>(args.scales + c, extent); });
    if (args.biases != nullptr)
      update([&](F32 v, int64_t c) OCTAVO_FLAT { return v + load<F32>(args.biases + c, extent); });
    if constexpr (kHasOther) combine(values, column, extent);
    write(values, column, extent);
  }

  template <int kVectors, class Extent>
  OCTAVO_INLINE void combine(F32 (&values)[kVectors], int64_t column, Extent extent) const {
    F32 terms[kVectors];
    const auto each = [&](const auto& body) OCTAVO_FLAT { unrolled<kVectors>(column, body); };
    if (args.other.element == Element::kFloat) {
      each([&](int64_t v, int64_t c)
               OCTAVO_FLAT { terms[v] = load_as_float<Element::kFloat>(other, c, extent); });
    } else {
      each([&](int64_t v, int64_t c)
               OCTAVO_FLAT { terms[v] = load_as_float<Element::kUInt8>(other, c, extent); });
    }
    for (F32& term : terms) term = (term - args.other_factors.offset) * args.other_factors.scale;
    if (args.multiplies) {
      each([&](int64_t v, int64_t) OCTAVO_FLAT { values[v] *= terms[v]; });
    } else {
      each([&](int64_t v, int64_t) OCTAVO_FLAT { values[v] += terms[v]; });
    }
  }

  template <int kVectors, class Extent>
  OCTAVO_INLINE void write(const F32 (&values)[kVectors], int64_t column, Extent extent) const {
    const F32 low = splat(args.bounds.low);
    const F32 high = splat(args.bounds.high);
    if constexpr (kOutput == Element::kUInt8 && kVectors == 4) {
      store(y + column, bytes(values));
    } else if constexpr (kOutput == Element::kInt16 && kVectors == 4) {
      const auto rounded = [&](int v) OCTAVO_FLAT {
        return round_to_byte(values[v], low, high, -bits_as<I32>(splat(kRounder)));
      };
      store(y + 2 * column, pack_int16(rounded(0), rounded(1)));
      store(y + 2 * column + kVectorBytes, pack_int16(rounded(2), rounded(3)));
    } else {
      unrolled<kVectors>(column, [&](int64_t v, int64_t c) OCTAVO_FLAT {
        if constexpr (kOutput == Element::kUInt8) {
          bytes.write(y + c, values[v], extent);
        } else if constexpr (kOutput == Element::kInt16) {
          store_int16(y + 2 * c, round_to_byte(values[v], low, high, I32{}), extent);
        } else {
          store(y + c * kLaneBytes, clamp(values[v], low, high), extent);
        }
      });
    }
  }
};

template <Element kInput, Element kOutput, bool kHasOther>
void affine_rows(const AffineArgs& shared) {
  const AffineArgs args = shared;  // Stores through std::byte cannot alias a local.
  constexpr bool kBytes = kOutput == Element::kUInt8;
  const UInt8Rounder bytes(kBytes ? args.bounds.low : 0, kBytes ? args.bounds.high : 0,
                           args.zero_point);
  AffineRow<kInput, kOutput, kHasOther> row{args, bytes, args.x.first, args.other.first,
                                            args.y.first};
  for (int64_t r = 0; r < args.rows; ++r) {
    if (args.row_factors != nullptr) row.factors = args.row_factors[args.rows_alike ? 0 : r];
    int64_t c = 0;
    for (; c + 4 * kLanes <= args.columns; c += 4 * kLanes) row.template run<4>(c, Whole{});
    for (; c + kLanes <= args.columns; c += kLanes) row.template run<1>(c, Whole{});
    if (c < args.columns) row.template run<1>(c, Part{args.columns - c});
    row.x += args.x.stride;
    if constexpr (kHasOther) row.other += args.other.stride;
    row.y += args.y.stride;
  }
}

template <Element kInput, bool kHasOther>
OCTAVO_INLINE void affine_from(const AffineArgs& args) {
  args.y.element == Element::kUInt8 ? affine_rows<kInput, Element::kUInt8, kHasOther>(args)
                                    : affine_rows<kInput, Element::kFloat, kHasOther>(args);
}

template <Element kInput>
OCTAVO_INLINE void affine_from_activation(const AffineArgs& args) {
  if (args.y.element == Element::kInt16) return affine_rows<kInput, Element::kInt16, false>(args);
  args.other.first != nullptr ? affine_from<kInput, true>(args) : affine_from<kInput, false>(args);
}

inline void affine(const AffineArgs& args) {
  if (args.x.element == Element::kFloat) return affine_from_activation<Element::kFloat>(args);
  if (args.x.element == Element::kUInt8) return affine_from_activation<Element::kUInt8>(args);
  if (args.x.element == Element::kInt32) return affine_from<Element::kInt32, false>(args);
  affine_rows<Element::kInt16, Element::kUInt8, false>(args);
}

}  // namespace
}  // namespace octavo::kernels
