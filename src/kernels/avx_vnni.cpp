#include "kernels/tables.h"

#if defined(__x86_64__)
#define OCTAVO_AVX2
#define OCTAVO_VNNI
#include "kernels/simd/depthwise.h"
#include "kernels/simd/gemm.h"

namespace octavo::kernels {

constinit const ByteDotKernels kAvxVnniKernels = {gemm, depthwise};

}  // namespace octavo::kernels
#endif
