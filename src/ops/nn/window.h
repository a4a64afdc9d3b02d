// The geometry of the sliding window of a convolution or a pool, with ONNX's attributes.
#pragma once

#include <string>
#include <vector>

#include "ir/type.h"

namespace octavo::ops {

// An empty list stands for the default: strides and dilations of 1, no padding, and a convolution's
// kernel size from its weights. A pool must give kernel_shape.
struct Window {
  std::string auto_pad = "NOTSET";  // Or VALID, SAME_UPPER, SAME_LOWER.
  Ints kernel_shape;
  Ints strides;
  Ints pads;  // The padding before each axis, and then after each. It counts only with NOTSET.
  Ints dilations;
};

// One spatial axis. Output o reads the inputs o * stride - pad_begin + k * dilation, for k <
// kernel. In ceil mode the last window may extend past pad_end. For a transposed convolution, input
// and output swap roles.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  // The length of input that one window covers, with the gaps of its dilation.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

// Returns the output's spatial dimensions. A symbolic one is kept if the window cannot change it.
// Throws if the window is malformed or does not fit.
Dims window_output(const Window& window, const Dims& input, const Dims& kernel,
                   bool ceil_mode = false);

// The geometry of each axis for a static input size, with defaults and automatic padding resolved.
std::vector<WindowAxis> resolve(const Window& window, const Ints& input, const Ints& kernel,
                                bool ceil_mode = false);

}  // namespace octavo::ops
