// The AVX-512 VNNI kernels on SIMDe's portable intrinsics, for CPUs that lack them.
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512/adds.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/maddubs.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/mulhrs.h>
#include <simde/x86/avx512/packs.h>
#include <simde/x86/avx512/packus.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/shuffle.h>
#include <simde/x86/avx512/sqrt.h>
#include <simde/x86/avx512/unpackhi.h>
#include <simde/x86/avx512/unpacklo.h>

#include <cstring>

#include "kernels/emulated_convert.h"

// SIMDe 0.7 lacks the rest. The kernels use the masks of the conversions only with every bit set.
namespace {

template <class Vector>
void copy_masked(void* to, uint64_t mask, const void* from, size_t size) {
  for (size_t i = 0; i < sizeof(Vector) / size; ++i) {
    if ((mask >> i & 1) != 0)
      std::memcpy(static_cast<char*>(to) + i * size, static_cast<const char*>(from) + i * size,
                  size);
  }
}

template <class Vector>
Vector load_masked(uint64_t mask, const void* from, size_t size) {
  Vector vector{};
  copy_masked<Vector>(&vector, mask, from, size);
  return vector;
}

template <class Vector>
void store_masked(void* to, uint64_t mask, Vector vector, size_t size) {
  copy_masked<Vector>(to, mask, &vector, size);
}

__m128i quarter(__m512i vector, int index) {
  __m128i part;
  std::memcpy(&part, reinterpret_cast<const char*>(&vector) + index * sizeof(part), sizeof(part));
  return part;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#undef _mm512_madd_epi16  // Its alias has the wrong arguments.
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define __mmask16 uint16_t
#define _mm512_maskz_loadu_epi32(mask, from) load_masked<__m512i>(mask, from, 4)
#define _mm512_maskz_loadu_epi8(mask, from) load_masked<__m512i>(mask, from, 1)
#define _mm_maskz_loadu_epi8(mask, from) load_masked<__m128i>(mask, from, 1)
#define _mm512_mask_storeu_epi32(to, mask, v) store_masked(to, mask, v, 4)
#define _mm_mask_storeu_epi8(to, mask, v) store_masked(to, mask, v, 1)
#define _mm512_maskz_cvtepu8_epi32(mask, v) convert<__m512i, int32_t, uint8_t>(v)
#define _mm512_maskz_cvtepi32_epi8(mask, v) convert<__m128i, uint8_t, int32_t>(v)
#define _mm512_maskz_cvtps_epi32(mask, v) convert<__m512i, int32_t, float>(v)
#define _mm512_cvtepu8_epi16(v) convert<__m512i, int16_t, uint8_t>(v)
#define _mm512_cvtepi8_epi16(v) convert<__m512i, int16_t, int8_t>(v)
#define _mm512_maskz_extracti32x4_epi32(mask, v, i) quarter(v, i)
#define _mm512_maskz_sqrt_ps(mask, v) simde_mm512_sqrt_ps(v)
// NOLINTEND(readability-identifier-naming)

#define OCTAVO_EMULATED
#define OCTAVO_AVX512
#define OCTAVO_VNNI
#include "kernels/emulated.h"
#include "kernels/simd/table.h"

namespace octavo::kernels {

constinit const Kernels kEmulatedAvx512 = make_table(Isa::kAvx512Vnni);

}  // namespace octavo::kernels
