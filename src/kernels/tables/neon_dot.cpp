#include "kernels/tables/tables.h"

#if defined(__aarch64__)
#define OCTAVO_NEON
#define OCTAVO_NEON_DOT
#include "kernels/simd/depthwise.h"
#include "kernels/simd/gemm.h"

namespace octavo::kernels {

constinit const Int8DotKernels kNeonDotKernels = {broadcast_gemm, depthwise};

}  // namespace octavo::kernels
#endif
