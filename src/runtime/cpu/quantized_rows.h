// Sets up the affine microkernel to read or to write activations, which are float32 or uint8.
#pragma once

#include <algorithm>

#include "ir/quant_spec.h"
#include "runtime/cpu/prepare_context.h"

namespace octavo {

// The factors that dequantize.
inline kernels::RowFactors factors_of(const Quantizer& input) {
  return {static_cast<float>(input.zero_point), input.scale};
}

// Arguments with the output's type, bounds and zero point. The values and `clamp` must already be
// in units of the output's scale.
inline kernels::AffineArgs writing(const Quantizer& output, kernels::Bounds clamp = {}) {
  if (output.dtype() == DType::kUInt8) {
    const auto zero = static_cast<float>(output.zero_point);
    clamp = {std::clamp(clamp.low, -zero, 255 - zero), std::clamp(clamp.high, -zero, 255 - zero)};
  }
  return {.y = {element_of(output.dtype())},
          .bounds = clamp,
          .zero_point = static_cast<int32_t>(output.zero_point)};
}

// Arguments that write int16.
inline kernels::AffineArgs writing_int16(std::byte* first, int64_t stride) {
  return {.y = {kernels::Element::kInt16, first, stride}, .bounds = {-INT16_MAX, INT16_MAX}};
}

// Returns `count` adjacent elements of an activation as floats: in place, or else in `buffer`.
inline const float* as_floats(const kernels::Kernels& kernels, const Quantizer& format,
                              const std::byte* tensor, int64_t first, int64_t count,
                              float* buffer) {
  if (format.dtype() == DType::kFloat32) return reinterpret_cast<const float*>(tensor) + first;
  kernels.dequantize(tensor + first, element_of(format.dtype()), format.scale,
                     static_cast<int32_t>(format.zero_point), buffer, count);
  return buffer;
}

// An op kernel whose whole output stands for zero, as an empty sum does.
inline OpKernel fill_with_zeros(const PrepareContext& node, const Quantizer& output) {
  const int64_t bytes = count_of(node.outputs[0].type) * element_bytes(output.dtype());
  const auto zero = static_cast<std::byte>(output.zero_point);
  return {[=](const KernelContext& context) { std::fill_n(context.output(), bytes, zero); },
          "fill"};
}

}  // namespace octavo
