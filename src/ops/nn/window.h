// The geometry that convolutions and pooling share.
#pragma once

#include <string>
#include <vector>

#include "ir/type.h"

namespace octavo::ops {

// Empty lists mean the defaults: the weights' extents, strides and dilations of 1, no padding.
struct Window {
  std::string auto_pad = "NOTSET";  // Or VALID, SAME_UPPER, SAME_LOWER.
  Ints kernel_shape;
  Ints strides;
  Ints pads;  // All the beginnings, then all the ends.
  Ints dilations;
};

// Output o reads the inputs o * stride - pad_begin + k * dilation, for k < kernel. In ceil mode the
// last window may reach past pad_end. (A transposed convolution swaps the roles of the two sides.)
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

// The output's spatial dimensions. A symbol passes through where the window cannot change it.
// Throws if the window is malformed or does not fit.
Dims window_output(const Window& window, const Dims& input, const Dims& kernel,
                   bool ceil_mode = false);

// The same for known extents, with every default and the automatic padding worked out.
std::vector<WindowAxis> resolve(const Window& window, const Ints& input, const Ints& kernel,
                                bool ceil_mode = false);

}  // namespace octavo::ops
