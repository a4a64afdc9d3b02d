// The shape of a convolution or a dense layer, and the algorithms that suit it. The quantizer asks
// the same questions, to estimate the time that each layer will take.
#pragma once

#include "ops/nn/window.h"

namespace octavo {

// Any layer as a convolution over depth, height and width. A dense layer, like a 1x1 convolution of
// stride 1 without padding, is one long row of pixels. A tap is one position of the window.
struct ConvGeometry {
  int64_t batch = 1;
  ops::WindowAxis depth;
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t groups = 1;
  int64_t inputs = 0;  // These two count the input and output channels of one group.
  int64_t outputs = 0;
  bool integer = false;  // Whether the input is uint8 and the weights 8-bit, rather than float.

  // Sets the last axes.size() of depth, height and width.
  void set_axes(const std::vector<ops::WindowAxis>& axes);

  int64_t taps() const { return depth.kernel * height.kernel * width.kernel; }
  int64_t pixel_bytes() const { return groups * inputs * (integer ? 1 : 4); }  // In the input.
  int64_t pixels() const { return batch * depth.output * height.output * width.output; }
  int64_t flops() const { return 2 * pixels() * groups * outputs * inputs * taps(); }

  bool is_depthwise() const { return groups > 1 && inputs == 1 && outputs == 1; }

  // Returns the m for which Winograd's F(m x m, 3 x 3) is fastest: 4, or for floats also 2. Returns
  // 0 if a direct GEMM is faster, if there are groups, or if height and width are not both a window
  // of 3 with stride and dilation 1. Any window along the depth will do. It ignores the batch size,
  // so that a sample's results do not depend on it. `has_int8_dot` says whether the CPU has an int8
  // dot product instruction, which makes the direct GEMM faster. `gemm_slowdown` is the time of an
  // integer layer's direct GEMM over that of the CPU's fastest one.
  int64_t winograd_tile(bool has_int8_dot, double gemm_slowdown = 1) const;
};

}  // namespace octavo
