// The list of GEMM kernels of each instruction set, and the choice among them.

#include <map>

#include "base/error.h"
#include "kernels/gemm/amx.h"
#include "kernels/gemm/gemm_kernel.h"

namespace octavo::kernels {

GemmFactory make_broadcast_gemm;           // broadcast.cpp
GemmFactory make_int16_gemm;               // broadcast.cpp
GemmFactory make_int16_accumulation_gemm;  // int16_accumulation.cpp
GemmFactory make_sdot_gemm;                // arm.cpp
GemmFactory make_i8mm_gemm;                // arm.cpp

std::span<GemmFactory* const> gemm_kernels(Isa isa) {
  static const std::map<Isa, std::vector<GemmFactory*>> lists = {
      {Isa::kScalar, {make_broadcast_gemm, make_int16_gemm}},
      {Isa::kAvx2, {make_broadcast_gemm, make_int16_gemm, make_int16_accumulation_gemm}},
      {Isa::kAvxVnni, {make_broadcast_gemm, make_int16_gemm}},
      {Isa::kAvx512, {make_broadcast_gemm, make_int16_gemm, make_int16_accumulation_gemm}},
      {Isa::kAvx512Vnni, {make_broadcast_gemm, make_int16_gemm}},
      {Isa::kAmx, {make_broadcast_gemm, make_int16_gemm, make_amx_gemm}},
      {Isa::kNeon, {make_broadcast_gemm, make_int16_gemm, make_int16_accumulation_gemm}},
      {Isa::kNeonDot, {make_broadcast_gemm, make_int16_gemm, make_sdot_gemm}},
      {Isa::kNeonI8mm, {make_broadcast_gemm, make_int16_gemm, make_i8mm_gemm}},
  };
  return lists.at(isa);
}

std::unique_ptr<GemmKernel> select_gemm(const GemmProblem& problem, const CpuInfo& cpu) {
  std::unique_ptr<GemmKernel> best;
  for (GemmFactory* make : gemm_kernels(cpu.isa())) {
    std::unique_ptr<GemmKernel> kernel = make(cpu, problem);
    if (kernel == nullptr || kernel->kr > problem.max_kr) continue;
    if (best == nullptr || kernel->total_cost() < best->total_cost()) best = std::move(kernel);
  }
  OCTAVO_ASSERT(best != nullptr);
  return best;
}

}  // namespace octavo::kernels
