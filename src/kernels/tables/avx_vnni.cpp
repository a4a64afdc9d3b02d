#include "kernels/tables/tables.h"

#if defined(__x86_64__)
#define OCTAVO_AVX2
#define OCTAVO_VNNI
#include "kernels/simd/depthwise.h"
#include "kernels/simd/gemm.h"

namespace octavo::kernels {

constinit const Int8DotKernels kAvxVnniKernels = {broadcast_gemm, depthwise};

}  // namespace octavo::kernels
#endif
