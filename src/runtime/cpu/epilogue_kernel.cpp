#include "runtime/cpu/epilogue_kernel.h"

#include <algorithm>
#include <cmath>

#include "runtime/cpu/prepare_context.h"

namespace octavo {

using kernels::Unary;

EpilogueKernel::EpilogueKernel(const kernels::Kernels& kernels, const engine::Epilogue& epilogue,
                               int64_t channels, Factors factors)
    : kernels_(kernels),
      factors_(std::move(factors)),
      output_offset_(epilogue.concat_offset),
      output_size_(element_bytes(epilogue.output.dtype())),
      residual_size_(epilogue.has_residual ? element_bytes(epilogue.residual.dtype()) : 0) {
  args_.residual_stride = channels * residual_size_;
  args_.residual_element = element_of(epilogue.residual.dtype());
  args_.residual_scale = epilogue.residual.scale;
  args_.residual_zero_point = static_cast<int32_t>(epilogue.residual.zero_point);
  args_.activation = epilogue.activation;
  args_.low = epilogue.clamp.low;
  args_.high = epilogue.clamp.high;
  args_.output_stride = std::max(channels, epilogue.concat_channels) * output_size_;
  args_.output_element = element_of(epilogue.output.dtype());
  if (const float unit = epilogue.intermediate_scale; unit != 0) {
    args_.intermediate = {epilogue.intermediate_bounds.low / unit,
                          epilogue.intermediate_bounds.high / unit, unit};
    divide_factors(unit);
  }
  if (epilogue.output.dtype() == DType::kUInt8) fold_output_scale(epilogue, channels);
  // Only a float residual could bring NaN, which the approximations do not keep.
  if (!factors_.scales.empty() && residual_size_ != kFloatBytes) approximate_activation();
  for (Floats* values : {&factors_.scales, &factors_.biases, &factors_.multipliers, &highs_}) {
    if (!values->empty()) values->resize(channels + kernels::kMaxLanes);
  }
}

void EpilogueKernel::divide_factors(float unit) {
  for (float& scale : factors_.scales) scale /= unit;
  for (float& bias : factors_.biases) bias /= unit;
}

void EpilogueKernel::fold_output_scale(const engine::Epilogue& epilogue, int64_t channels) {
  const float unit = epilogue.output.scale;
  const auto zero = static_cast<float>(epilogue.output.zero_point);
  args_.zero_point = static_cast<int32_t>(epilogue.output.zero_point);
  args_.low = std::clamp(epilogue.clamp.low / unit, -zero, 255 - zero);
  args_.high = std::clamp(epilogue.clamp.high / unit, -zero, 255 - zero);
  highs_.assign(channels, args_.high);
  if (!factors_.scales.empty() && !epilogue.has_activation() && factors_.multipliers.empty()) {
    // One multiplier for each channel takes an accumulator straight to the output's scale.
    if (epilogue.intermediate_scale == 0) divide_factors(unit);
    args_.intermediate.scale /= unit;
    args_.residual_scale /= unit;
    return;
  }
  factors_.multipliers.resize(channels, 1);
  for (float& multiplier : factors_.multipliers) multiplier /= unit;
  if (!factors_.scales.empty() && !epilogue.has_residual) fold_multipliers();
}

// A positive multiplier passes through a clip from 0, whose upper bound it scales.
void EpilogueKernel::fold_multipliers() {
  const auto [function, clip_low, clip_high] = args_.activation;
  const auto is_positive = [](float multiplier) { return multiplier > 0; };
  if (function != Unary::kClip || clip_low != 0 || clip_high < 0 ||
      !std::ranges::all_of(factors_.multipliers, is_positive)) {
    return;
  }
  args_.low = std::clamp(0.0F, args_.low, args_.high);
  for (size_t c = 0; c < highs_.size(); ++c) {
    const float multiplier = factors_.multipliers[c];
    factors_.scales[c] *= multiplier;
    if (!factors_.biases.empty()) factors_.biases[c] *= multiplier;
    highs_[c] = std::clamp(clip_high * multiplier, args_.low, args_.high);
  }
  factors_.multipliers.clear();
  args_.activation = {};
}

// After an integer layer, an error of up to a quarter of the output's scale is lost in the
// rounding. Float outputs take only Swish, the most exact of the three approximations, which the
// layers before squeeze-and-excite blocks need.
void EpilogueKernel::approximate_activation() {
  const auto coarse = [](float multiplier) {
    return std::fabs(multiplier) * kernels::kApproxError <= 0.25F;
  };
  if (!std::ranges::all_of(factors_.multipliers, coarse)) return;
  Unary& function = args_.activation.function;
  if (function == Unary::kSwish && args_.activation.alpha == 1) function = Unary::kApproxSwish;
  if (args_.output_element != kernels::Element::kUInt8) return;
  if (function == Unary::kGelu) function = Unary::kApproxGelu;
  if (function == Unary::kGeluTanh) function = Unary::kApproxGeluTanh;
}

EpilogueKernel::EpilogueKernel(const kernels::Kernels& kernels, const Quantizer& output,
                               int64_t channels, Floats scales)
    : EpilogueKernel(kernels, engine::Epilogue{.output = output}, channels, {std::move(scales)}) {}

std::optional<EpilogueKernel::DirectOutput> EpilogueKernel::direct_output(std::byte* output,
                                                                          int64_t pixel,
                                                                          int64_t channel) const {
  if (args_.output_element != kernels::Element::kFloat || residual_size_ != 0 ||
      args_.activation.function != Unary::kIdentity || !factors_.scales.empty() ||
      !factors_.biases.empty()) {
    return std::nullopt;
  }
  return DirectOutput{
      output + pixel * args_.output_stride + (output_offset_ + channel) * output_size_,
      args_.output_stride,
      {args_.low, args_.high}};
}

kernels::EpilogueArgs EpilogueKernel::args_for(const Tile& tile, std::byte* output,
                                               const std::byte* residual,
                                               const float* scales) const {
  kernels::EpilogueArgs args = args_;
  args.accumulators = tile.accumulators;
  args.accumulator_stride = tile.accumulator_stride;
  args.rows = tile.pixels;
  args.columns = tile.channels;
  const auto from = [&](const Floats& values) {
    return values.empty() ? nullptr : &values[tile.first_channel];
  };
  args.scales = scales != nullptr ? scales + tile.first_channel : from(factors_.scales);
  args.biases = from(factors_.biases);
  args.multipliers = from(factors_.multipliers);
  args.highs = from(highs_);
  if (residual != nullptr) {
    args.residual =
        residual + tile.first_pixel * args.residual_stride + tile.first_channel * residual_size_;
  }
  args.output = output + tile.first_pixel * args.output_stride +
                (output_offset_ + tile.first_channel) * output_size_;
  return args;
}

}  // namespace octavo
