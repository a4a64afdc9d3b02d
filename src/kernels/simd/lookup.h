// The microkernel that maps bytes through a table of 256.
//
// x86 looks up only in tables of 16 (pshufb), which give 0 for a negative index. So the index is
// lowered by 16 for each piece of the table, and each piece is stored as its exclusive or with the
// one before. The exclusive or of all the lookups is then the right entry.
#pragma once

#include "kernels/simd/bytes.h"

namespace octavo::kernels {
namespace {

#if defined(OCTAVO_X86)

class ByteTable {
 public:
  explicit ByteTable(const uint8_t* table) {
    for (int64_t piece = 0; piece < 16; ++piece) {
      for (int64_t at = 0; at < kVectorBytes; at += 16)
        __builtin_memcpy(reinterpret_cast<char*>(pieces_ + piece) + at, table + 16 * piece, 16);
    }
    for (int piece = 15; piece > 0; --piece) {
      if (piece != 8) pieces_[piece] ^= pieces_[piece - 1];
    }
  }

  OCTAVO_INLINE U8 operator()(U8 x) const {
    U8 index = x & 127;
    U8 halves[2] = {};
#pragma GCC unroll 8
    for (int piece = 0; piece < 8; ++piece, index -= 16) {
      halves[0] ^= bits_as<U8>(OCTAVO_X86(shuffle_epi8)(native(pieces_[piece]), native(index)));
      halves[1] ^= bits_as<U8>(OCTAVO_X86(shuffle_epi8)(native(pieces_[piece + 8]), native(index)));
    }
    return x < 128 ? halves[0] : halves[1];
  }

 private:
  U8 pieces_[16];
};

#elif defined(OCTAVO_NEON)

class ByteTable {
 public:
  explicit ByteTable(const uint8_t* table) {
    for (int64_t i = 0; i < 4; ++i) quarters_[i] = vld1q_u8_x4(table + 64 * i);
  }

  // tbx keeps the bytes whose index is beyond its table.
  OCTAVO_INLINE U8 operator()(U8 x) const {
    U8 y = vqtbl4q_u8(quarters_[0], x);
    for (int i = 1; i < 4; ++i) y = vqtbx4q_u8(y, quarters_[i], x -= 64);
    return y;
  }

 private:
  uint8x16x4_t quarters_[4];
};

#endif

// vpermi2b looks up in 128 bytes. Nothing else needs AVX-512 VBMI, so it is not an Isa of its own:
// look_up_bytes() tests for it at run time.
#if defined(OCTAVO_AVX512) && !defined(OCTAVO_EMULATED)
__attribute__((target("avx512vbmi"))) inline void look_up_with_vbmi(const uint8_t* table,
                                                                    const uint8_t* x, uint8_t* y,
                                                                    int64_t count) {
  __m512i quarters[4];
  for (int64_t i = 0; i < 4; ++i) quarters[i] = _mm512_loadu_si512(table + 64 * i);
  for (int64_t i = 0; i < count; i += kVectorBytes) {
    const uint64_t valid = ~uint64_t{0} >> (kVectorBytes - min(count - i, kVectorBytes));
    const __m512i index = _mm512_maskz_loadu_epi8(valid, x + i);
    const __m512i low = _mm512_permutex2var_epi8(quarters[0], index, quarters[1]);
    const __m512i high = _mm512_permutex2var_epi8(quarters[2], index, quarters[3]);
    _mm512_mask_storeu_epi8(y + i, valid,
                            _mm512_mask_blend_epi8(_mm512_movepi8_mask(index), low, high));
  }
}
#endif

inline void look_up_bytes(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count) {
#if defined(OCTAVO_AVX512) && !defined(OCTAVO_EMULATED)
  if (__builtin_cpu_supports("avx512vbmi")) return look_up_with_vbmi(table, x, y, count);
#endif
  int64_t i = 0;
#if defined(OCTAVO_X86) || defined(OCTAVO_NEON)
  const ByteTable entries(table);
  for (; i + kVectorBytes <= count; i += kVectorBytes) store(y + i, entries(load<U8>(x + i)));
#endif
#pragma GCC unroll 4
  for (; i < count; ++i) y[i] = table[x[i]];
}

}  // namespace
}  // namespace octavo::kernels
