// The microkernel tables. Each is defined in a file that is compiled for its instruction set.
#pragma once

#include "kernels/kernels.h"

namespace octavo::kernels {

// The microkernels that an int8 dot product instruction changes. They replace their namesakes in
// the AVX2 table for AVX-VNNI, and in the NEON table for NEON with dot products.
struct Int8DotKernels {
  decltype(Kernels::broadcast_gemm) broadcast_gemm;
  decltype(Kernels::depthwise) depthwise;
};

// These are plain data, so no code of an instruction set runs before the CPU is known to have it.
extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;
extern const Int8DotKernels kAvxVnniKernels;
extern const Kernels kAvx512VnniKernels;
extern const Kernels kNeonKernels;
extern const Int8DotKernels kNeonDotKernels;

}  // namespace octavo::kernels
