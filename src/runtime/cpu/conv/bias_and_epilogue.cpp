#include "runtime/cpu/conv/bias_and_epilogue.h"

#include "base/dtype.h"

namespace octavo {
namespace {

using engine::Linear;

EpilogueKernel epilogue_of(const PrepareContext& node, const ConvGeometry& geometry) {
  const Linear& layer = *engine::as_linear(node.op);
  Floats scales;
  Floats biases;
  if (geometry.integer) {
    scales = to_floats(node.constant(Linear::kWeightScales));
    for (float& scale : scales) scale *= layer.input.scale;
    const Tensor bias = node.constant(Linear::kBias);
    if (bias && bias.dtype() == DType::kFloat32) biases = to_floats(bias);
  }
  const Tensor multipliers = node.constant(Linear::kMultipliers);
  return {node.cpu.kernels,
          layer.epilogue,
          geometry.groups * geometry.outputs,
          {std::move(scales), std::move(biases), multipliers ? to_floats(multipliers) : Floats()}};
}

// This wraps as the accumulators do, so only their final value has to fit 32 bits.
void subtract_multiple(const uint32_t* from, int32_t factor, const std::vector<uint32_t>& sums,
                       uint32_t* to) {
  for (size_t c = 0; c < sums.size(); ++c)
    to[c] = from[c] - static_cast<uint32_t>(factor) * sums[c];
}

}  // namespace

BiasAndEpilogue::BiasAndEpilogue(const PrepareContext& node, const ConvGeometry& geometry,
                                 const LayerWeights& weights)
    : epilogue_(epilogue_of(node, geometry)),
      bias_(DType::kUInt32, {geometry.groups * geometry.outputs + kernels::kMaxLanes}),
      zero_point_(static_cast<int32_t>(engine::as_linear(node.op)->input.zero_point)) {
  const Tensor bias = node.constant(Linear::kBias);
  if (bias && bias.dtype() == (geometry.integer ? DType::kInt32 : DType::kFloat32)) {
    std::copy_n(bias.bytes(), bias.byte_size(), bias_.bytes());
  }
  if (!geometry.integer) return;
  if (node.has(Linear::kDynamicScales))
    dynamic_scale_count_ = element_count(node.shape(Linear::kDynamicScales));
  // The kernels compute sum(x w) of the stored inputs x, so -zero_point * sum(w) goes in the bias.
  weight_sums_ = weights.sums(geometry.groups * geometry.outputs);
  subtract_multiple(integer_bias(), zero_point_, weight_sums_, integer_bias());
}

BiasAndEpilogue::Start BiasAndEpilogue::start(const KernelContext& context) const {
  if (float* to = dynamic_scales(context)) {
    const auto* scales = context.input<float>(Linear::kDynamicScales);
    std::fill_n(to, bias_.size(), scales[0]);
    std::copy_n(scales, dynamic_scale_count_, to);
  }
  const auto* zero_point = context.input<uint8_t>(Linear::kInputZeroPoint);
  if (zero_point == nullptr) return {bias_.bytes(), zero_point_};
  subtract_multiple(bias_.values<uint32_t>().data(), *zero_point - zero_point_, weight_sums_,
                    reinterpret_cast<uint32_t*>(context.shared_scratch));
  return {context.shared_scratch, *zero_point};
}

}  // namespace octavo
