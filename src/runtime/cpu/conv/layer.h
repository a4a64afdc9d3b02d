// What the ways to run an engine::Conv or an engine::Dense have in common.
#pragma once

#include <array>

#include "runtime/cpu/conv/column_blocks.h"
#include "runtime/cpu/conv/epilogue.h"
#include "runtime/cpu/prepare_context.h"
#include "runtime/engine_ops.h"

namespace octavo {

// Data up to this size stays in the second-level cache, from one step or stripe to the next.
inline constexpr int64_t kNearBytes = int64_t{512} * 1024;

// Any layer as a convolution over depth, height and width. A dense layer, like a 1x1 convolution,
// is one long row of pixels.
struct LayerGeometry {
  int64_t batch = 1;
  ops::WindowAxis depth;
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t groups = 1;
  int64_t inputs = 0;   // Channels of one group.
  int64_t outputs = 0;  // Likewise.
  bool integer = false;

  int64_t taps() const { return depth.kernel * height.kernel * width.kernel; }
  int64_t element_bytes() const { return integer ? 1 : 4; }
  int64_t pixel_bytes() const { return groups * inputs * element_bytes(); }
  int64_t pixels() const { return batch * depth.output * height.output * width.output; }
  int64_t flops() const { return 2 * pixels() * groups * outputs * inputs * taps(); }
};

// The weights as [output][input][tap], by strides. Integer weights come with their zero points
// taken off: as int8 where they then fit, and else as int16.
struct LayerWeights {
  Tensor values;
  int64_t output_stride = 0;
  int64_t input_stride = 0;  // Taps are next to each other.
};

LayerWeights weights_of(const PrepareContext& binding, const LayerGeometry& geometry);

// Integer weights as int16.
Tensor as_words(const Tensor& weights);

// Of a convolution's int8 weights: the most that one output's positive or negative ones add up to.
int64_t heaviest_side(const LayerWeights& weights);

// All that surrounds the products: what the sums start from, and what becomes of them.
class BiasAndEpilogue {
 public:
  BiasAndEpilogue(const PrepareContext& binding, const LayerGeometry& geometry,
                  const LayerWeights& weights);

  struct Start {
    const std::byte* sums;  // One lane for each output channel, and a vector to spare.
    int32_t zero_point;     // Of the input, and so what padding holds.
  };

  // Uses the frame's shared scratch memory, which must have scratch_bytes().
  Start start(const KernelContext& frame) const;
  int64_t scratch_bytes() const {
    return (found_scales_ > 0 ? 2 : 1) * static_cast<int64_t>(initial_.byte_size());
  }

  // Adds to what the integer sums of the channels from `first` on start from.
  void shift(int64_t first, std::span<const uint32_t> amounts);

  void finish(const KernelContext& frame, const EpilogueKernel::Tile& tile) const {
    epilogue_.finish(tile, frame.output(), frame.input(engine::Linear::kResidual),
                     scales_in(frame));
  }
  std::optional<EpilogueKernel::Shortcut> shortcut(const KernelContext& frame, int64_t pixel,
                                                   int64_t channel) const {
    return epilogue_.shortcut(frame.output(), pixel, channel);
  }

 private:
  float* scales_in(const KernelContext& frame) const {
    return found_scales_ > 0 ? reinterpret_cast<float*>(frame.shared_scratch) + initial_.size()
                             : nullptr;
  }

  EpilogueKernel epilogue_;
  Tensor initial_;
  std::vector<uint32_t> weight_sums_;
  int32_t zero_point_;
  int64_t found_scales_ = 0;  // How many come at run time.
};

OpKernel prepare_gemm_conv(const PrepareContext& binding, const LayerGeometry& geometry);
OpKernel prepare_depthwise_conv(const PrepareContext& binding, const LayerGeometry& geometry);
OpKernel prepare_float_depthwise_conv(const PrepareContext& binding, const LayerGeometry& geometry);

// The size of Winograd's output tile that suits the layer, or 0 if none does.
int64_t winograd_tile_for(const PrepareContext& binding, const LayerGeometry& geometry);
OpKernel prepare_winograd_conv(const PrepareContext& binding, const LayerGeometry& geometry,
                               int64_t m);

}  // namespace octavo
