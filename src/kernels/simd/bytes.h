// Conversions between one vector of bytes and the wider vectors that hold as many elements. A lane
// has 32 bits. To zip two vectors is to alternate their elements, and to pack is to narrow them.
#pragma once

#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

// Loads `count` bytes, which must be fewer than a vector holds, and sets the rest to zero.
OCTAVO_INLINE U8 load_few(const std::byte* from, int64_t count) {
#if defined(OCTAVO_AVX512)
  return bits_as<U8>(_mm512_maskz_loadu_epi8((uint64_t{1} << count) - 1, from));
#else
  if (count % 4 == 0) return load<U8>(from, Part{count / 4});
  uint8_t bytes[32] = {};
  copy_few(bytes, from, count);
  return load<U8>(bytes);
#endif
}

// The pack and zip instructions of x86 work within each 16 bytes of a vector. To get results in
// order, the lanes are permuted before a zip, or after a pack.
#if defined(OCTAVO_AVX512)

OCTAVO_INLINE I32 before_zip(I32 v) {
  return __builtin_shufflevector(v, v, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
}
OCTAVO_INLINE I32 after_pack(I32 v) { return before_zip(v); }
OCTAVO_INLINE Native round_to_lanes(F32 v) { return _mm512_maskz_cvtps_epi32(0xffff, v); }

#elif defined(OCTAVO_AVX2)

OCTAVO_INLINE I32 before_zip(I32 v) {
  return __builtin_shufflevector(v, v, 0, 2, 4, 6, 1, 3, 5, 7);
}
OCTAVO_INLINE I32 after_pack(I32 v) {
  return __builtin_shufflevector(v, v, 0, 4, 1, 5, 2, 6, 3, 7);
}
OCTAVO_INLINE Native round_to_lanes(F32 v) { return _mm256_cvtps_epi32(v); }

#else

OCTAVO_INLINE I32 before_zip(I32 v) { return v; }

#endif

struct Zipped {
  U8 low;
  U8 high;
};

#if defined(OCTAVO_X86)

OCTAVO_INLINE Zipped zip_bytes(U8 a, U8 b) {
  return {bits_as<U8>(OCTAVO_X86(unpacklo_epi8)(native(a), native(b))),
          bits_as<U8>(OCTAVO_X86(unpackhi_epi8)(native(a), native(b)))};
}
OCTAVO_INLINE Zipped zip_int16(U8 a, U8 b) {
  return {bits_as<U8>(OCTAVO_X86(unpacklo_epi16)(native(a), native(b))),
          bits_as<U8>(OCTAVO_X86(unpackhi_epi16)(native(a), native(b)))};
}

#else

OCTAVO_INLINE Zipped zip_bytes(U8 a, U8 b) {
  return {
      __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
      __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
}
OCTAVO_INLINE Zipped zip_int16(U8 a, U8 b) {
  const auto x = bits_as<U16>(a);
  const auto y = bits_as<U16>(b);
  return {bits_as<U8>(__builtin_shufflevector(x, y, 0, 8, 1, 9, 2, 10, 3, 11)),
          bits_as<U8>(__builtin_shufflevector(x, y, 4, 12, 5, 13, 6, 14, 7, 15))};
}

#endif

// Loads up to a vector of bytes, in the order that a zip needs.
OCTAVO_INLINE U8 load_for_zip(const std::byte* from, int64_t count) {
  const U8 bytes = count >= kVectorBytes ? load<U8>(from) : load_few(from, count);
  return bits_as<U8>(before_zip(bits_as<I32>(bytes)));
}

// Counting through the four results, lane i holds byte i of each of `a`, `b`, `c` and `d`. That
// order needs inputs from load_for_zip().
OCTAVO_INLINE void interleave(U8 a, U8 b, U8 c, U8 d, U8 (&lanes)[4]) {
  const Zipped first = zip_bytes(a, b);
  const Zipped second = zip_bytes(c, d);
  const Zipped low = zip_int16(first.low, second.low);
  const Zipped high = zip_int16(first.high, second.high);
  lanes[0] = low.low;
  lanes[1] = low.high;
  lanes[2] = high.low;
  lanes[3] = high.high;
}

// Puts in order the four vectors that two rounds of zips made of vectors loaded as they are. That
// takes fewer permutations than load_for_zip() if there were many such vectors.
OCTAVO_INLINE void after_zip([[maybe_unused]] I32 (&v)[4]) {
#if defined(OCTAVO_X86)
  // Each round alternates the 16-byte blocks of two vectors.
  const auto zip_blocks = [](I32 a, I32 b, I32& low, I32& high) OCTAVO_FLAT {
#if defined(OCTAVO_AVX512)
    low = __builtin_shufflevector(a, b, 0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23);
    high =
        __builtin_shufflevector(a, b, 8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30, 31);
#else
    low = __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
    high = __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15);
#endif
  };
  I32 z[4];
  if constexpr (kLanes == 8) {
    zip_blocks(v[0], v[1], z[0], z[2]);
    zip_blocks(v[2], v[3], z[1], z[3]);
    for (int i = 0; i < 4; ++i) v[i] = z[i];
  } else {
    zip_blocks(v[0], v[2], z[0], z[1]);
    zip_blocks(v[1], v[3], z[2], z[3]);
    zip_blocks(z[0], z[2], v[0], v[1]);
    zip_blocks(z[1], z[3], v[2], v[3]);
  }
#endif
}

// Gives round(clamp(value, low, high)) + zero_point as uint8, with ties to even. The limits must
// keep that in range. NaN becomes `low`.
class UInt8Rounder {
 public:
  UInt8Rounder(float low, float high, int32_t zero_point)
      : low_(splat(low)), high_(splat(high)), zero_point_(splat(zero_point)) {
    lowest_ = static_cast<uint8_t>(round_to_byte(low_, low_, low_, zero_point_)[0]) - U8{};
    int16_zero_point_ = static_cast<int16_t>(zero_point) - I16{};
  }

  // Stores one byte for each lane that `extent` covers: all (Whole), or the first few (Part).
  template <class Extent>
  OCTAVO_INLINE void write(std::byte* to, F32 value, Extent extent) const {
    store_bytes(to, round_to_byte(value, low_, high_, zero_point_), extent);
  }

  OCTAVO_INLINE U8 operator()(const F32 (&values)[4]) const {
    return round_below_high({min(high_, values[0]), min(high_, values[1]), min(high_, values[2]),
                             min(high_, values[3])});
  }

  // Like operator(), but ignores `high`: the caller has applied its own upper bound.
  OCTAVO_INLINE U8 round_below_high(const F32 (&values)[4]) const {
#if defined(OCTAVO_X86)
    // Rounding keeps order, so the lower limit can wait until four vectors are one.
    const auto to_int16 = [&](int v) OCTAVO_FLAT {
      const Native both =
          OCTAVO_X86(packs_epi32)(round_to_lanes(values[v]), round_to_lanes(values[v + 1]));
      return OCTAVO_X86(adds_epi16)(both, native(int16_zero_point_));
    };
    const Native bytes = OCTAVO_X86(packus_epi16)(to_int16(0), to_int16(2));
    return bits_as<U8>(after_pack(bits_as<I32>(OCTAVO_X86(max_epu8)(bytes, native(lowest_)))));
#elif defined(OCTAVO_NEON)
    const auto narrow = [&](int v) OCTAVO_FLAT {
      return vqmovn_s32(vcvtnq_s32_f32(vmaxnmq_f32(values[v], low_)));
    };
    const auto to_bytes = [&](int v) OCTAVO_FLAT {
      return vqmovun_s16(vcombine_s16(narrow(v), narrow(v + 1)) + int16_zero_point_);
    };
    return vcombine_u8(to_bytes(0), to_bytes(2));
#else
    U8 bytes;
    for (int64_t v = 0; v < 4; ++v) {
      store_bytes(reinterpret_cast<std::byte*>(&bytes) + v * kLanes,
                  bits_as<I32>(max(values[v], low_) + kRounder) + zero_point_, Whole{});
    }
    return bytes;
#endif
  }

 private:
  F32 low_;
  F32 high_;
  I32 zero_point_;
  I16 int16_zero_point_;
  U8 lowest_;
};

template <int kHalf>
OCTAVO_INLINE void store_half(std::byte* to, U8 bytes) {
#if defined(OCTAVO_AVX512)
  const auto lanes = bits_as<I32>(bytes);
  constexpr int kAt = 8 * kHalf;
  store(to, __builtin_shufflevector(lanes, lanes, kAt, kAt + 1, kAt + 2, kAt + 3, kAt + 4, kAt + 5,
                                    kAt + 6, kAt + 7));
#elif defined(OCTAVO_AVX2)
  store(to, _mm256_extracti128_si256(native(bytes), kHalf));
#else
  using Halves = int64_t __attribute__((vector_size(kVectorBytes)));
  store(to, bits_as<Halves>(bytes)[kHalf]);
#endif
}

// Stores one quarter of a vector of bytes, which has a byte for each lane that `extent` covers.
template <int kQuarter>
OCTAVO_INLINE void store_quarter(std::byte* to, U8 bytes, Whole /*extent*/) {
#if defined(OCTAVO_AVX512)
  store(to, _mm512_maskz_extracti32x4_epi32(0xf, native(bytes), kQuarter));
#elif defined(OCTAVO_AVX2)
  const __m128i half = _mm256_extracti128_si256(native(bytes), kQuarter / 2);
  store(to, bits_as<__m128d>(half)[kQuarter % 2]);
#else
  store(to, bits_as<I32>(bytes)[kQuarter]);
#endif
}

template <int kQuarter>
OCTAVO_INLINE void store_quarter(std::byte* to, U8 bytes, Part part) {
#if defined(OCTAVO_AVX512)
  _mm_mask_storeu_epi8(to, mask_of(part),
                       _mm512_maskz_extracti32x4_epi32(0xf, native(bytes), kQuarter));
#else
  uint64_t rest = 0;
  store_quarter<kQuarter>(reinterpret_cast<std::byte*>(&rest), bytes, Whole{});
#pragma GCC unroll 3
  for (int piece = kLanes / 2; piece > 0; piece /= 2) {
    if ((part.lanes & piece) == 0) continue;
    __builtin_memcpy(to, &rest, piece);  // Little-endian.
    to += piece;
    rest >>= 8 * piece;
  }
#endif
}

// Loads 2 * kLanes uint8 values, or `count` if that is fewer, and widens them to int16.
OCTAVO_INLINE I16 load_as_int16(const std::byte* from, int64_t count) {
  using Half = uint8_t __attribute__((vector_size(kVectorBytes / 2)));
  Half bytes;
  if (count >= kVectorBytes / 2) {
    bytes = load<Half>(from);
  } else {
    const U8 few = load_few(from, count);
    bytes = load<Half>(&few);
  }
#if defined(OCTAVO_AVX512)
  return bits_as<I16>(_mm512_cvtepu8_epi16(bits_as<__m256i>(bytes)));
#elif defined(OCTAVO_AVX2)
  return bits_as<I16>(_mm256_cvtepu8_epi16(bits_as<__m128i>(bytes)));
#else
  return __builtin_convertvector(bytes, I16);
#endif
}

// Loads 2 * kLanes int8 values, and widens them to int16.
OCTAVO_INLINE U16 load_int8_as_int16(const std::byte* from) {
#if defined(OCTAVO_AVX512)
  return bits_as<U16>(_mm512_cvtepi8_epi16(load<__m256i>(from)));
#elif defined(OCTAVO_AVX2)
  return bits_as<U16>(_mm256_cvtepi8_epi16(load<__m128i>(from)));
#else
  using Half = int8_t __attribute__((vector_size(kVectorBytes / 2)));
  return bits_as<U16>(__builtin_convertvector(load<Half>(from), I16));
#endif
}

inline void widen(const std::byte* bytes, std::byte* to, int64_t count) {
  constexpr int64_t kInt16Lanes = kVectorBytes / 2;
  int64_t i = 0;
  for (; i + kInt16Lanes <= count; i += kInt16Lanes)
    store(to + 2 * i, load_as_int16(bytes + i, kInt16Lanes));
  for (; i < count; ++i) store(to + 2 * i, static_cast<int16_t>(bytes[i]));
}

}  // namespace
}  // namespace octavo::kernels
