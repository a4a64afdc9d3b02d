// The GEMM kernel for Intel's Advanced Matrix Extensions (AMX), for constant int8 weights. It runs
// the microkernel of simd/amx_gemm.h on the default packing. A tile register is loaded from evenly
// spaced rows, so the kernel first gathers the rows, once for all panels.
#pragma once

#include "kernels/gemm/gemm_kernel.h"

namespace octavo::kernels {

// Returns null unless the weights are constant int8 and the padded K is at least kAmxTileDepth.
GemmFactory make_amx_gemm;

// Whether the AMX kernel of `amx` gives the results of the kernel of `portable`, on a product that
// has tiles of each shape, a partial tile along K, and inputs and weights over their whole ranges.
bool amx_gemm_agrees(const Kernels& amx, const Kernels& portable);

}  // namespace octavo::kernels
