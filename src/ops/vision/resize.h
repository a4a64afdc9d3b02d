// ONNX's Resize, and its filter taps, which the reference code and the engine's kernel share.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// (x, roi?, scales?, sizes?), where ? marks an optional input. The fields are ONNX's attributes.
struct Resize {
  bool antialias = false;
  Ints axes;
  std::string coordinate_transformation_mode = "half_pixel";
  float cubic_coeff_a = -0.75F;
  bool exclude_outside = false;
  float extrapolation_value = 0;
  std::string keep_aspect_ratio_policy = "stretch";
  std::string mode = "nearest";
  std::string nearest_mode = "round_prefer_floor";
  OCTAVO_OP(Resize, antialias, axes, coordinate_transformation_mode, cubic_coeff_a, exclude_outside,
            extrapolation_value, keep_aspect_ratio_policy, mode, nearest_mode);
};

// Resizing is separable. Along one axis, output element i is the sum over t < taps of
// weights[i * taps + t] * input[sources[i * taps + t]], unless outside[i] asks for the
// extrapolation value. The nearest mode has one tap, of weight 1.
struct ResizeAxis {
  int64_t axis = 0;
  int64_t taps = 1;
  Ints sources;
  std::vector<double> weights;
  std::vector<bool> outside;
};

// The axes that change, for inputs that infer() has accepted. Missing inputs are null tensors.
std::vector<ResizeAxis> resize_axes(const Resize& op, const Shape& input, const Tensor& roi,
                                    const Tensor& scales, const Tensor& sizes);

}  // namespace octavo::ops
