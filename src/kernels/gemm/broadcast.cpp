// The GEMM kernels that every instruction set has: float, uint8 x int8 and int16 x int16. They run
// the broadcast microkernel (simd/gemm.h) on the default packing.

#include "kernels/gemm/gemm_kernel.h"

namespace octavo::kernels {
namespace {

class BroadcastGemm : public GemmKernel {
 public:
  BroadcastGemm(const CpuInfo& cpu, const GemmProblem& problem, Dot dot, Element input,
                Element weight)
      : GemmKernel(cpu, problem,
                   {.name = dot == Dot::kInt16 ? "gemm-words" : "gemm",
                    .input_type = input,
                    .weight_type = weight,
                    .mr = cpu.kernels.tile_rows,
                    .nr = cpu.kernels.panel_columns,
                    .kr = kLaneBytes / bytes_of(weight),
                    .column_multiple = cpu.kernels.lanes,
                    .segment_taps = problem.adjacent_taps,
                    .requantizes = dot == Dot::kInt8
                                       ? cpu.kernels.has_int8_dot
                                       : dot == Dot::kInt16 && cpu.kernels.gains_from_headroom,
                    .joins_panels = dot != Dot::kInt16}),
        dot_(dot) {}

  // The int8 costs are estimates. Without a dot product instruction, SIMD code widens both operands
  // in its inner loop, which is slower than widening them once for the int16 kernel. Several
  // panels of a single row share that work.
  double cost() const override {
    if (dot_ != Dot::kInt8 || kernels_.isa == Isa::kScalar) return 1;
    if (kernels_.has_int8_dot) return 0.5;
    return problem_.rows == 1 && problem_.columns >= kJoinedColumns ? 1 : 1.5;
  }

  void run(const GemmBlock& block) const override { kernels_.broadcast_gemm({block, dot_}); }

 private:
  Dot dot_;
};

}  // namespace

// Takes float x float and uint8 x int8.
std::unique_ptr<GemmKernel> make_broadcast_gemm(const CpuInfo& cpu, const GemmProblem& problem) {
  const bool is_float = problem.input_type == Element::kFloat;
  if (!is_float && (problem.input_type != Element::kUInt8 || problem.weight_type != Element::kInt8))
    return nullptr;
  return std::make_unique<BroadcastGemm>(cpu, problem, is_float ? Dot::kFloat : Dot::kInt8,
                                         problem.input_type, problem.weight_type);
}

// Takes any integers. It widens int8 weights as it packs them, and a layer widens its own inputs.
std::unique_ptr<GemmKernel> make_int16_gemm(const CpuInfo& cpu, const GemmProblem& problem) {
  const bool can_widen = problem.input_type == Element::kUInt8 && problem.is_constant();
  if (problem.input_type != Element::kInt16 && !can_widen) return nullptr;
  return std::make_unique<BroadcastGemm>(cpu, problem, Dot::kInt16, Element::kInt16,
                                         Element::kInt16);
}

}  // namespace octavo::kernels
