// The SIMD vector types of the instruction set being compiled, with their loads and stores.
//
// The kernels are written once, in the compiler's vector extensions; this file, bytes.h and dot.h
// hold most of what needs intrinsics. Everything in this folder has internal linkage and uses no
// template of the standard library, or the linker could hand an AVX copy of a function to generic
// code. tests/kernels/symbols.cmake checks the objects for that.
#pragma once

#include "kernels/args/types.h"

// OCTAVO_X86(name) is the intrinsic for the vector width in use. A test that defines
// OCTAVO_EMULATED brings its own intrinsics.
#if defined(OCTAVO_AVX512)
#define OCTAVO_X86(name) _mm512_##name
#elif defined(OCTAVO_AVX2)
#define OCTAVO_X86(name) _mm256_##name
#endif

#if defined(OCTAVO_X86) && !defined(OCTAVO_EMULATED)
#include <immintrin.h>
#elif defined(OCTAVO_NEON)
#include <arm_neon.h>
#endif

#define OCTAVO_FLAT __attribute__((always_inline))
#define OCTAVO_INLINE OCTAVO_FLAT inline

namespace octavo::kernels {
namespace {

#if defined(OCTAVO_AVX512)
constexpr int kLanes = 16;
#elif defined(OCTAVO_AVX2)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

constexpr int64_t kVectorBytes = kLanes * kLaneBytes;
constexpr float kInfinity = __builtin_inff();

using F32 = float __attribute__((vector_size(kVectorBytes)));
using I32 = int32_t __attribute__((vector_size(kVectorBytes)));
using U32 = uint32_t __attribute__((vector_size(kVectorBytes)));
using I16 = int16_t __attribute__((vector_size(kVectorBytes)));
using U16 = uint16_t __attribute__((vector_size(kVectorBytes)));
using U8 = uint8_t __attribute__((vector_size(kVectorBytes)));

template <class To, class From>
OCTAVO_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

#if defined(OCTAVO_X86)
using Native = decltype(OCTAVO_X86(set1_epi32)(0));

template <class V>
OCTAVO_INLINE Native native(V value) {
  return bits_as<Native>(value);
}
#endif

OCTAVO_INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

// Hides a value from the optimizer. Otherwise it hoists what is computed from the value out of a
// loop, keeps that in registers, and spills the loop's own operands to the stack.
template <class T>
OCTAVO_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Broadcasts a value to all lanes. Subtracting zero, unlike adding it, keeps the sign of -0.
OCTAVO_INLINE F32 splat(float value) { return value - F32{}; }
OCTAVO_INLINE I32 splat(int32_t value) { return value - I32{}; }

OCTAVO_INLINE F32 to_float(I32 value) { return __builtin_convertvector(value, F32); }

template <class V>
OCTAVO_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
OCTAVO_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof(V));
}

// An extent says which lanes of a vector are valid: all of them (Whole), or the first few (Part).
// Loads and stores touch only the memory of those lanes, and a load gives zeros in the others.
struct Whole {};
struct Part {
  int64_t lanes;
};

// Calls body(index, extent) for each vector of a row of `count` lanes.
template <class Body>
OCTAVO_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, Whole{});
  if (index < count) body(index, Part{count - index});
}

template <class V>
OCTAVO_INLINE V load(const void* from, Whole /*extent*/) {
  return load<V>(from);
}

template <class V>
OCTAVO_INLINE void store(void* to, V value, Whole /*extent*/) {
  store(to, value);
}

// load_bytes() widens one unsigned byte to each lane. store_bytes() keeps each lane's low byte.
// max() and min() return `b` if either is NaN.
#if defined(OCTAVO_AVX512)

OCTAVO_INLINE __mmask16 mask_of(Part part) {
  return static_cast<__mmask16>((1U << part.lanes) - 1);
}

template <class V>
OCTAVO_INLINE V load(const void* from, Part part) {
  return bits_as<V>(_mm512_maskz_loadu_epi32(mask_of(part), from));
}
template <class V>
OCTAVO_INLINE void store(void* to, V value, Part part) {
  _mm512_mask_storeu_epi32(to, mask_of(part), bits_as<__m512i>(value));
}
OCTAVO_INLINE I32 load_bytes(const void* from, Whole /*extent*/) {
  return bits_as<I32>(_mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(from)));
}
OCTAVO_INLINE I32 load_bytes(const void* from, Part part) {
  return bits_as<I32>(
      _mm512_maskz_cvtepu8_epi32(0xffff, _mm_maskz_loadu_epi8(mask_of(part), from)));
}
OCTAVO_INLINE void store_bytes(void* to, I32 value, Whole /*extent*/) {
  store(to, _mm512_maskz_cvtepi32_epi8(0xffff, bits_as<__m512i>(value)));
}
OCTAVO_INLINE void store_bytes(void* to, I32 value, Part part) {
  _mm_mask_storeu_epi8(to, mask_of(part),
                       _mm512_maskz_cvtepi32_epi8(0xffff, bits_as<__m512i>(value)));
}
OCTAVO_INLINE F32 max(F32 a, F32 b) { return _mm512_maskz_max_ps(0xffff, a, b); }
OCTAVO_INLINE F32 min(F32 a, F32 b) { return _mm512_maskz_min_ps(0xffff, a, b); }
OCTAVO_INLINE F32 square_root(F32 a) { return _mm512_maskz_sqrt_ps(0xffff, a); }
OCTAVO_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }

#else

#if defined(OCTAVO_AVX2)

OCTAVO_INLINE __m256i mask_of(Part part) {
  return bits_as<__m256i>(I32{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(part.lanes));
}

template <class V>
OCTAVO_INLINE V load(const void* from, Part part) {
  return bits_as<V>(_mm256_maskload_ps(static_cast<const float*>(from), mask_of(part)));
}
OCTAVO_INLINE I32 load_bytes(const void* from, Whole /*extent*/) {
  return bits_as<I32>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
}
OCTAVO_INLINE void store_bytes(void* to, I32 value, Whole /*extent*/) {
  const __m256i low = _mm256_shuffle_epi8(bits_as<__m256i>(value), _mm256_set1_epi32(0x0c080400));
  const __m128i both =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  store(to, _mm_cvtsi128_si64(both));
}
OCTAVO_INLINE F32 max(F32 a, F32 b) { return _mm256_max_ps(a, b); }
OCTAVO_INLINE F32 min(F32 a, F32 b) { return _mm256_min_ps(a, b); }
OCTAVO_INLINE F32 square_root(F32 a) { return _mm256_sqrt_ps(a); }
OCTAVO_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }

#else

using Bytes = uint8_t __attribute__((vector_size(kLanes)));

template <class V>
OCTAVO_INLINE V load(const void* from, Part part) {
  V value{};
  __builtin_memcpy(&value, from, part.lanes * 4);
  return value;
}
OCTAVO_INLINE I32 load_bytes(const void* from, Whole /*extent*/) {
  return __builtin_convertvector(load<Bytes>(from), I32);
}
OCTAVO_INLINE void store_bytes(void* to, I32 value, Whole /*extent*/) {
  store(to, __builtin_convertvector(value, Bytes));
}
OCTAVO_INLINE F32 max(F32 a, F32 b) { return a > b ? a : b; }
OCTAVO_INLINE F32 min(F32 a, F32 b) { return a < b ? a : b; }
OCTAVO_INLINE F32 square_root(F32 a) {
  for (int i = 0; i < kLanes; ++i) a[i] = __builtin_sqrtf(a[i]);
  return a;
}
#if defined(OCTAVO_NEON)
OCTAVO_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
#else
OCTAVO_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return a * b + c; }
#endif

#endif

// Copies fewer than 32 bytes in pieces of fixed sizes, where memcpy would be a call.
OCTAVO_INLINE void copy_few(void* to, const void* from, int64_t bytes) {
  int64_t done = 0;
#pragma GCC unroll 5
  for (int64_t piece = 16; piece > 0; piece /= 2) {
    if ((bytes & piece) == 0) continue;
    __builtin_memcpy(static_cast<char*>(to) + done, static_cast<const char*>(from) + done, piece);
    done += piece;
  }
}

template <class V>
OCTAVO_INLINE void store(void* to, V value, Part part) {
  const V lanes[2] = {value, V{}};
  copy_few(to, lanes, part.lanes * 4);
}
OCTAVO_INLINE I32 load_bytes(const void* from, Part part) {
  uint8_t bytes[32] = {};
  copy_few(bytes, from, part.lanes);
  return load_bytes(bytes, Whole{});
}
OCTAVO_INLINE void store_bytes(void* to, I32 value, Part part) {
  uint8_t bytes[32] = {};
  store_bytes(bytes, value, Whole{});
  copy_few(to, bytes, part.lanes);
}

#endif

// Returns `value` in the lanes that the extent covers, and `other` in the rest.
OCTAVO_INLINE F32 within(Whole /*extent*/, F32 value, F32 /*other*/) { return value; }
OCTAVO_INLINE F32 within(Part part, F32 value, F32 other) {
  I32 index;
  for (int i = 0; i < kLanes; ++i) index[i] = i;
  return index < static_cast<int32_t>(part.lanes) ? value : other;
}

// A NaN value stays NaN.
OCTAVO_INLINE F32 clamp(F32 value, F32 low, F32 high) { return min(high, max(low, value)); }

// These two compare the bits of floats as integers. AMD's CPUs do that on any of four pipes, where
// a float comparison would take the place of a multiplication. The result for NaN is unspecified.
OCTAVO_INLINE F32 min_with_positive(F32 value, F32 positive) {
  const I32 a = bits_as<I32>(value);
  const I32 b = bits_as<I32>(positive);
  return bits_as<F32>(a < b ? a : b);
}
OCTAVO_INLINE F32 max_with_negative(F32 value, F32 negative) {
  const U32 a = bits_as<U32>(value);
  const U32 b = bits_as<U32>(negative);
  return bits_as<F32>(a < b ? a : b);
}

// Adding this to a float of magnitude under 2^22 rounds it, halves to even, and leaves the integer
// in the low bits of the sum.
constexpr float kRounder = 0x1.8p23F;

// The low byte of each lane is round(clamp(value)) + zero_point. NaN becomes `low`.
OCTAVO_INLINE I32 round_to_byte(F32 value, F32 low, F32 high, I32 zero_point) {
  return bits_as<I32>(min(max(value, low), high) + kRounder) + zero_point;
}

}  // namespace
}  // namespace octavo::kernels
