// The AVX-VNNI kernels on SIMDe's portable intrinsics, for CPUs that lack them.
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx2.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/fma.h>

#include <cstring>

#include "kernels/emulated_convert.h"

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

// SIMDe's own is undefined for NaN and for values out of range.
#undef _mm256_cvtps_epi32
// NOLINTNEXTLINE(readability-identifier-naming)
#define _mm256_cvtps_epi32(v) convert<__m256i, int32_t, float>(v)

#define OCTAVO_EMULATED
#define OCTAVO_AVX2
#define OCTAVO_VNNI
#include "kernels/emulated.h"
#include "kernels/simd/table.h"

namespace octavo::kernels {

constinit const Kernels kEmulatedAvxVnni = make_table(Isa::kAvxVnni);

}  // namespace octavo::kernels
