// The uint8 x int8 GEMM kernel for CPUs without an int8 dot product instruction. It accumulates in
// int16, which is exact for weights with headroom (headroom.h). It takes any int8 weights: the
// packer checks the bounds, and moves the weights that break them to a sparse matrix of outliers
// with a product of its own, as FBGEMM does (Khudia et al. 2021).
#pragma once

#include "kernels/gemm/gemm_kernel.h"

namespace octavo::kernels {

// Returns the kernel for a problem with constant weights, on a CPU with gains_from_headroom. It
// sums `depth` groups of four products, which is 1, 2, 4 or 8, in int16 before it widens to int32.
// Only tests give a depth. The engine calls make_int16_accumulation_gemm(), which select.cpp
// declares, and which picks the fastest depth for the weights.
std::unique_ptr<GemmKernel> int16_accumulation_gemm(const CpuInfo& cpu, const GemmProblem& problem,
                                                    int depth);

}  // namespace octavo::kernels
