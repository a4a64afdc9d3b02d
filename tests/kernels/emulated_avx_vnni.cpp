// The AVX-VNNI kernels on SIMDe's portable intrinsics, for CPUs that lack them.
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx2.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/fma.h>

#include <cmath>
#include <cstring>

// SIMDe's own reads the lanes that the mask leaves out, which may lie on a guard page.
static __m256 load_masked(const float* from, __m256i mask) {
  float lanes[8] = {};
  const auto* bytes = reinterpret_cast<const char*>(from);  // They need not be aligned.
  for (size_t i = 0; i < 8; ++i) {
    if (simde__m256i_to_private(mask).i32[i] < 0) std::memcpy(&lanes[i], bytes + 4 * i, 4);
  }
  return _mm256_loadu_ps(lanes);
}
#undef _mm256_maskload_ps
#define _mm256_maskload_ps load_masked  // NOLINT(readability-identifier-naming)

// The instruction gives INT32_MIN for NaN and for values out of range. SIMDe's own is undefined.
static __m256i round_to_int32(__m256 vector) {
  int32_t lanes[8];
  for (size_t i = 0; i < 8; ++i) {
    const float value = simde__m256_to_private(vector).f32[i];
    lanes[i] = std::fabs(value) < 0x1p31F ? static_cast<int32_t>(std::nearbyint(value)) : INT32_MIN;
  }
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(lanes));
}
#undef _mm256_cvtps_epi32
#define _mm256_cvtps_epi32 round_to_int32  // NOLINT(readability-identifier-naming)

#define OCTAVO_EMULATED
#define OCTAVO_AVX2
#define OCTAVO_VNNI
#include "kernels/emulated.h"
#include "kernels/simd/table.h"

namespace octavo::kernels {

constinit const Kernels kEmulatedAvxVnni = make_table(Isa::kAvxVnni);

}  // namespace octavo::kernels
