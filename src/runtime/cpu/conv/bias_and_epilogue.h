// The work of a layer around its products: the bias that the accumulators start from, and the
// epilogue that turns them into outputs. All convolution algorithms share it.
#pragma once

#include "runtime/cpu/conv/weights.h"
#include "runtime/cpu/epilogue_kernel.h"

namespace octavo {

class BiasAndEpilogue {
 public:
  BiasAndEpilogue(const PrepareContext& node, const ConvGeometry& geometry,
                  const LayerWeights& weights);

  struct Start {
    const std::byte* bias;  // An accumulator for each output channel, and kMaxLanes of padding.
    int32_t zero_point;     // The input's zero point, which is the value of padding.
  };

  // Call this once in each run, before apply(). For a dynamically quantized input, it folds this
  // run's zero point into the bias and stores its scales. It keeps them in the context's shared
  // scratch memory, which must have scratch_bytes().
  Start start(const KernelContext& context) const;
  int64_t scratch_bytes() const {
    return (dynamic_scale_count_ > 0 ? 2 : 1) * static_cast<int64_t>(bias_.byte_size());
  }

  // The constant bias, for a GEMM kernel to adjust while it packs integer weights.
  uint32_t* integer_bias() { return bias_.values<uint32_t>().data(); }

  void apply(const KernelContext& context, const EpilogueKernel::Tile& tile) const {
    epilogue_.apply(tile, context.output(), context.input(engine::Linear::kResidual),
                    dynamic_scales(context));
  }
  // The arguments of apply(), for a microkernel that requantizes its own accumulators.
  kernels::EpilogueArgs args_for(const KernelContext& context,
                                 const EpilogueKernel::Tile& tile) const {
    return epilogue_.args_for(tile, context.output(), context.input(engine::Linear::kResidual),
                              dynamic_scales(context));
  }
  // If the epilogue only clamps floats, returns where a microkernel may write in place of apply().
  std::optional<EpilogueKernel::DirectOutput> direct_output(const KernelContext& context,
                                                            int64_t pixel, int64_t channel) const {
    return epilogue_.direct_output(context.output(), pixel, channel);
  }

 private:
  float* dynamic_scales(const KernelContext& context) const {
    return dynamic_scale_count_ > 0
               ? reinterpret_cast<float*>(context.shared_scratch) + bias_.size()
               : nullptr;
  }

  EpilogueKernel epilogue_;
  Tensor bias_;
  std::vector<uint32_t> weight_sums_;
  int32_t zero_point_;
  int64_t dynamic_scale_count_ = 0;  // How many scales the kDynamicScales input has.
};

}  // namespace octavo
