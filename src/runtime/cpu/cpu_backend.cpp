// The CPU backend: finds the op kernel for a node by the name of its operator.
#include <algorithm>

#include "base/error.h"
#include "runtime/backend.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

using Prepare = std::optional<OpKernel> (*)(const PrepareContext&);

const std::map<std::string_view, Prepare>& op_kernels() {
  static const std::map<std::string_view, Prepare> table = {
      {"And", prepare_logic},
      {"ArgMax", prepare_arg_min_max},
      {"ArgMin", prepare_arg_min_max},
      {"Cast", prepare_cast},
      {"Concat", prepare_concat},
      {"DepthToSpace", prepare_depth_to_space},
      {"DynamicQuantizeLinear", prepare_dynamic_quantize},
      {"Equal", prepare_logic},
      {"Expand", prepare_expand},
      {"Gather", prepare_gather},
      {"Greater", prepare_logic},
      {"GreaterOrEqual", prepare_logic},
      {"GroupNormalization", prepare_group_normalization},
      {"InstanceNormalization", prepare_group_normalization},
      {"LayerNormalization", prepare_layer_normalization},
      {"Less", prepare_logic},
      {"LessOrEqual", prepare_logic},
      {"LogSoftmax", prepare_softmax},
      {"MatMul", prepare_matmul},
      {"Not", prepare_logic},
      {"Or", prepare_logic},
      {"Pad", prepare_pad},
      {"RMSNormalization", prepare_layer_normalization},
      {"ReduceMax", prepare_min_max},
      {"ReduceMin", prepare_min_max},
      {"Resize", prepare_resize},
      {"Slice", prepare_slice},
      {"Softmax", prepare_softmax},
      {"SpaceToDepth", prepare_space_to_depth},
      {"Split", prepare_split},
      {"Tile", prepare_tile},
      {"Transpose", prepare_transpose},
      {"Where", prepare_logic},
      {"Xor", prepare_logic},
      {"engine.Affine", prepare_affine},
      {"engine.Attention", prepare_attention},
      {"engine.Conv", prepare_linear},
      {"engine.Dense", prepare_linear},
      {"engine.FusedElementwise", prepare_fused_elementwise},
      {"engine.IntegerMatMul", prepare_integer_matmul},
      {"engine.LookupTable", prepare_lookup_table},
      {"engine.Normalize", prepare_normalize},
      {"engine.OverlapAdd", prepare_overlap_add},
      {"engine.PixelShuffle", prepare_pixel_shuffle},
      {"engine.Pool", prepare_pool},
      {"engine.Recurrent", prepare_recurrent},
      {"engine.Reduce", prepare_reduce},
      {"engine.Softmax", prepare_quantized_softmax},
  };
  return table;
}

// Either amount of work takes about two microseconds, which is what waking the other threads costs.
bool is_worth_threads(const OpKernel& kernel, const StaticNode& node) {
  constexpr int64_t kMinFlops = 400'000;
  constexpr int64_t kMinElements = 20'000;
  return kernel.flops >= kMinFlops || count_of(node.outputs[0].type) >= kMinElements;
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(const kernels::Kernels& kernels) : cpu_{kernels} {}

  std::optional<OpKernel> prepare(const StaticNode& node) const override {
    const auto found = op_kernels().find(node.op.name());
    if (found == op_kernels().end()) return std::nullopt;
    const auto empty = [](const ValueInfo& output) { return count_of(output.type) == 0; };
    if (std::ranges::all_of(node.outputs, empty))
      return OpKernel{[](const KernelContext&) {}, "none"};
    std::optional<OpKernel> kernel = found->second({node, cpu_});
    if (kernel) kernel->parallel = is_worth_threads(*kernel, node);
    return kernel;
  }

 private:
  CpuInfo cpu_;
};

}  // namespace

std::shared_ptr<const Backend> cpu_backend(Isa isa) { return cpu_backend(kernels_for(isa)); }

std::shared_ptr<const Backend> cpu_backend(const kernels::Kernels& kernels) {
  return std::make_shared<CpuBackend>(kernels);
}

kernels::Element element_of(DType dtype) {
  if (dtype == DType::kUInt8) return kernels::Element::kUInt8;
  if (dtype == DType::kInt8) return kernels::Element::kInt8;
  if (dtype == DType::kInt16) return kernels::Element::kInt16;
  if (dtype == DType::kInt32) return kernels::Element::kInt32;
  OCTAVO_ASSERT(dtype == DType::kFloat32);
  return kernels::Element::kFloat;
}

}  // namespace octavo
