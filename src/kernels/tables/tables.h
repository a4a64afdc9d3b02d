// The microkernel tables. Each is defined in a file that is compiled for its instruction set.
#pragma once

#include "kernels/kernels.h"

namespace octavo::kernels {

// The microkernels that an int8 dot product instruction changes. They replace their namesakes in
// the table of AVX2, AVX-512 or NEON.
struct Int8DotKernels {
  decltype(Kernels::broadcast_gemm) broadcast_gemm;
  decltype(Kernels::depthwise) depthwise;
};

using DedicatedGemm = decltype(Kernels::dedicated_gemm);

// These are plain data, so no code of an instruction set runs before the CPU is known to have it.
extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;
extern const Int8DotKernels kAvxVnniKernels;
extern const Kernels kAvx512Kernels;
extern const Int8DotKernels kAvx512VnniKernels;
extern const DedicatedGemm kAmxGemm;
extern const Kernels kNeonKernels;
extern const Int8DotKernels kNeonDotKernels;
extern const DedicatedGemm kSdotGemm;
extern const Int8DotKernels kNeonI8mmKernels;
extern const DedicatedGemm kI8mmGemm;

}  // namespace octavo::kernels
