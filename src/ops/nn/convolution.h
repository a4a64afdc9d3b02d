// ONNX's convolutions, over one or more spatial axes, with channels first and ONNX's attributes.
// The comments in parentheses list an operator's inputs, with ? after an optional one.
#pragma once

#include "ir/op.h"
#include "ops/nn/window.h"

namespace octavo::ops {

// (x, weights [out, in / group, kernel...], bias?)
struct Conv {
  Window window;
  int64_t group = 1;
  OCTAVO_OP(Conv, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, group);
};

// (x, weights [in, out / group, kernel...], bias?)
struct ConvTranspose {
  Window window;
  int64_t group = 1;
  Ints output_padding;
  Ints output_shape;
  OCTAVO_OP(ConvTranspose, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, group, output_padding, output_shape);
};

// (x, weights, x_zero_point?, weights_zero_point?) -> int32
struct ConvInteger {
  Window window;
  int64_t group = 1;
  OCTAVO_OP(ConvInteger, window.auto_pad, window.kernel_shape, window.strides, window.pads,
            window.dilations, group);
};

// The geometry of each spatial axis of a transposed convolution, given the sizes of its input and
// its kernel. Padding may be negative; the output then extends past the last product.
std::vector<WindowAxis> resolve_transposed(const ConvTranspose& op, const Ints& input,
                                           const Ints& kernel);

}  // namespace octavo::ops
