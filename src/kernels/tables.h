#pragma once

#include "kernels/kernels.h"

namespace octavo::kernels {

// All that changes where an instruction set gains a dot product of bytes.
struct ByteDotKernels {
  decltype(Kernels::gemm) gemm;
  decltype(Kernels::depthwise) depthwise;
};

// Data, so that no code of an instruction set runs before the CPU is known to have it.
extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;
extern const ByteDotKernels kAvxVnniKernels;
extern const Kernels kAvx512VnniKernels;
extern const Kernels kNeonKernels;
extern const ByteDotKernels kNeonDotKernels;

}  // namespace octavo::kernels
