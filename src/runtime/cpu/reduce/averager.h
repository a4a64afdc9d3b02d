// The sum or the mean of a window of pixels, which average pooling and Reduce share.
#pragma once

#include <bit>

#include "runtime/cpu/quantized_rows.h"

namespace octavo {

// A window over three axes. The microkernels reduce one plane of it at a time.
struct PoolWindow {
  kernels::PoolArgs plane;
  int64_t planes = 1;
  int64_t plane_stride = 0;

  int64_t pixels() const { return planes * plane.rows * plane.columns; }
};

class Averager {
 public:
  Averager(const PrepareContext& node, const Quantizer& input, const Quantizer& output,
           int64_t channels)
      : kernels_(node.cpu.kernels),
        input_(input),
        output_(output),
        channels_(channels),
        size_(element_bytes(node.dtype(0))) {}

  static constexpr int64_t kBlockChannels = 256;
  static constexpr int64_t kMaxWindows = 16;
  static constexpr int64_t kScratchBytes = 2 * kMaxWindows * kBlockChannels * kFloatBytes;

  // Writes the window's dequantized sum / divisor to pixel number `pixel` of `output`, in the
  // output's type. It covers up to kBlockChannels channels from `channel` on. `window` points at
  // channel 0, and `scratch` must have kScratchBytes. window.plane.windows may be up to
  // kMaxWindows; their results go to successive pixels.
  void run(const PoolWindow& window, int64_t channel, int64_t divisor, int64_t pixel,
           std::byte* output, std::byte* scratch) const {
    kernels::PoolArgs plane = window.plane;
    plane.first += channel * size_;
    plane.channels = std::min(kBlockChannels, channels_ - channel);
    auto* sums = reinterpret_cast<float*>(scratch);
    const int64_t count = plane.windows * plane.channels;
    float* const more = sums + count;
    if (window.pixels() == 0) std::fill_n(sums, count, 0.0F);
    for (int64_t i = 0; window.pixels() > 0 && i < window.planes;
         ++i, plane.first += window.plane_stride) {
      sum(plane, i == 0 ? sums : more);
      if (i > 0) kernels_.binary({kernels::Binary::kAdd, sums, false, more, false, sums, count});
    }
    const kernels::RowFactors factors{0,
                                      input_.scale / static_cast<float>(divisor) / output_.scale};
    kernels::AffineArgs args = writing(output_);
    args.rows = plane.windows;
    args.columns = plane.channels;
    args.x = {kernels::Element::kFloat, scratch, plane.channels * kFloatBytes};
    args.y.first = output + (pixel * channels_ + channel) * bytes_of(args.y.element);
    args.y.stride = channels_ * bytes_of(args.y.element);
    args.row_factors = &factors;
    args.rows_alike = true;
    kernels_.affine(args);
  }

 private:
  void sum(kernels::PoolArgs plane, float* values) const {
    plane.output = reinterpret_cast<std::byte*>(values);
    kernels_.pool_sum(plane);
    if (plane.element != kernels::Element::kUInt8) return;
    const int64_t zero_points = plane.rows * plane.columns * input_.zero_point;
    for (int64_t c = 0; c < plane.windows * plane.channels; ++c)
      values[c] = static_cast<float>(std::bit_cast<uint32_t>(values[c]) - zero_points);
  }

  const kernels::Kernels& kernels_;
  Quantizer input_;
  Quantizer output_;
  int64_t channels_;
  int64_t size_;
};

}  // namespace octavo
