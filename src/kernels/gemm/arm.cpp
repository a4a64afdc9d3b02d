// The GEMM kernels for Arm's sdot and usmmla instructions, for constant int8 weights. They run the
// microkernels of simd/arm_gemm.h on the default packing.

#include "kernels/args/dedicated_gemm.h"
#include "kernels/gemm/gemm_kernel.h"

namespace octavo::kernels {
namespace {

class ArmGemm : public GemmKernel {
 public:
  ArmGemm(const CpuInfo& cpu, const GemmProblem& problem, std::string_view label, int64_t rows,
          int64_t depth)
      : GemmKernel(cpu, problem,
                   {.name = label,
                    .input_type = Element::kUInt8,
                    .weight_type = Element::kInt8,
                    .mr = rows,
                    .nr = kArmPanelColumns,
                    .kr = depth,
                    .column_multiple = cpu.kernels.lanes,
                    .segment_taps = problem.adjacent_taps}) {}

  // An instruction does 4 * kr multiply-adds, where the int16 kernel needs four for 8.
  double cost() const override { return 0.5 / static_cast<double>(kr); }

  void run(const GemmBlock& block) const override { kernels_.dedicated_gemm(block); }
};

class SdotGemm : public ArmGemm {
 public:
  SdotGemm(const CpuInfo& cpu, const GemmProblem& problem)
      : ArmGemm(cpu, problem, "gemm-sdot", kSdotRows, kSdotKr) {}

  // The microkernel computes sum((x - 128) w), so 128 sum(w) goes in the bias.
  void pack_constants(std::byte* to, uint32_t* bias) override {
    pack(problem_.constant_weights, to);
    const auto* weights = reinterpret_cast<const int8_t*>(to);
    for (int64_t index = 0; index < problem_.groups * panels(); ++index) {
      const int64_t panel = index % panels();
      const int64_t group_size = padded_columns(panel) * kSdotKr;
      std::array<uint32_t, kArmPanelColumns * kSdotKr> sums{};
      for (int64_t k = 0; k < segments() * segment_groups(); ++k, weights += group_size) {
        for (int64_t i = 0; i < group_size; ++i) sums[i] += weights[i];
      }
      for (int64_t i = 0; i < columns(panel) * kSdotKr; ++i)
        bias[i / kSdotKr] += kSdotInputOffset * sums[i];
      bias += columns(panel);
    }
  }
};

}  // namespace

std::unique_ptr<GemmKernel> make_sdot_gemm(const CpuInfo& cpu, const GemmProblem& problem) {
  return problem.is_constant_int8() ? std::make_unique<SdotGemm>(cpu, problem) : nullptr;
}

// Weights that are packed in each run stay with usdot, whose K groups are faster to pack.
std::unique_ptr<GemmKernel> make_i8mm_gemm(const CpuInfo& cpu, const GemmProblem& problem) {
  if (!problem.is_constant_int8()) return nullptr;
  return std::make_unique<ArmGemm>(cpu, problem, "gemm-i8mm", kI8mmRows, kI8mmKr);
}

}  // namespace octavo::kernels
