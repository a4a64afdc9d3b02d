#include <fmt/core.h>

#include <algorithm>

#include "quant/targets/target_profile.h"

namespace octavo::quant {
namespace {

std::string check_tensorrt_quantizer(const Graph& graph, const Node& quantizer) {
  const DType dtype = integer_type(graph, quantizer);
  if (dtype == DType::kInt32) return "a bias must be float, not int32";
  if (dtype != DType::kInt8) return fmt::format("integers must be int8, not {}", name_of(dtype));
  const Tensor* zeros = graph.constant(quantizer.input(2));
  if (quantizer.input(2) &&
      (zeros == nullptr || std::ranges::count(to_ints(*zeros), 0) != zeros->size()))
    return "zero points must be 0";
  const Tensor* scales = graph.constant(quantizer.inputs[1]);
  if (scales == nullptr) return "scales must be constant";
  if (scales->size() > 1 && graph.constant(quantizer.inputs[0]) == nullptr)
    return "an activation must have a single scale";
  return {};
}

}  // namespace

extern constexpr TargetProfile kTensorRtProfile{
    .word = "tensorrt",
    .title = "TensorRT",
    .default_scheme = Scheme::kSymmetric,
    .has_unsigned_activations = false,
    .has_int16 = false,
    .has_int8_tables = false,
    .bias_type = DType::kFloat32,
    .default_int16_depth = 0,  // A GPU accumulates in 32 bits.
    .fuses_residual_sums = true,
    .check_quantizer = check_tensorrt_quantizer,
};

}  // namespace octavo::quant
