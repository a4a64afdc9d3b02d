#include "runtime/cpu/conv/epilogue.h"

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
      output_size_(static_cast<int64_t>(size_of(epilogue.output.dtype()))),
      residual_size_(
          epilogue.has_residual ? static_cast<int64_t>(size_of(epilogue.residual.dtype())) : 0) {
  args_.residual_stride = channels * residual_size_;
  args_.residual_element = element_of(epilogue.residual.dtype());
  args_.residual_scale = epilogue.residual.scale;
  args_.residual_zero_point = static_cast<int32_t>(epilogue.residual.zero_point);
  args_.activation = epilogue.activation;
  args_.low = epilogue.clamp.low;
  args_.high = epilogue.clamp.high;
  args_.output_stride = std::max(channels, epilogue.concat_channels) * output_size_;
  args_.output_element = element_of(epilogue.output.dtype());
  if (const float step = epilogue.intermediate_scale; step != 0) {
    args_.inner = {epilogue.intermediate_bounds.low / step,
                   epilogue.intermediate_bounds.high / step, step};
    count_in_steps(step);
  }
  if (epilogue.output.dtype() == DType::kUInt8) aim_at_bytes(epilogue, channels);
  if (!factors_.sum_scales.empty()) quicken_activation();
  for (Floats* values : {&factors_.sum_scales, &factors_.biases, &factors_.multipliers}) {
    if (!values->empty()) values->resize(channels + kernels::kMaxLanes);
  }
}

void EpilogueKernel::count_in_steps(float step) {
  for (float& scale : factors_.sum_scales) scale /= step;
  for (float& bias : factors_.biases) bias /= step;
}

void EpilogueKernel::aim_at_bytes(const engine::Epilogue& epilogue, int64_t channels) {
  const float step = epilogue.output.scale;
  const auto zero = static_cast<float>(epilogue.output.zero_point);
  args_.zero_point = static_cast<int32_t>(epilogue.output.zero_point);
  args_.low = std::clamp(epilogue.clamp.low / step, -zero, 255 - zero);
  args_.high = std::clamp(epilogue.clamp.high / step, -zero, 255 - zero);
  if (!factors_.sum_scales.empty() && !epilogue.has_activation() && factors_.multipliers.empty()) {
    // One multiplier a channel takes a sum straight to output steps.
    if (epilogue.intermediate_scale == 0) count_in_steps(step);
    args_.inner.scale /= step;
    args_.residual_scale /= step;
    return;
  }
  factors_.multipliers.resize(channels, 1);
  for (float& multiplier : factors_.multipliers) multiplier /= step;
}

// After an integer layer, an error of a small part of a step is lost in the rounding. Float outputs
// take only the most exact of the three, which squeeze-and-excite blocks need.
void EpilogueKernel::quicken_activation() {
  const auto coarse = [](float multiplier) {
    return std::fabs(multiplier) * kernels::kQuickError <= 0.25F;
  };
  if (!std::ranges::all_of(factors_.multipliers, coarse)) return;
  Unary& function = args_.activation.function;
  if (function == Unary::kSwish && args_.activation.alpha == 1) function = Unary::kQuickSwish;
  if (args_.output_element != kernels::Element::kUInt8) return;
  if (function == Unary::kGelu) function = Unary::kQuickGelu;
  if (function == Unary::kGeluTanh) function = Unary::kQuickGeluTanh;
}

EpilogueKernel::EpilogueKernel(const kernels::Kernels& kernels, const Quantizer& output,
                               int64_t channels, Floats sum_scales)
    : EpilogueKernel(kernels, engine::Epilogue{.output = output}, channels,
                     {std::move(sum_scales)}) {}

std::optional<EpilogueKernel::Shortcut> EpilogueKernel::shortcut(std::byte* output, int64_t pixel,
                                                                 int64_t channel) const {
  if (args_.output_element != kernels::Element::kFloat || residual_size_ != 0 ||
      args_.activation.function != Unary::kIdentity || !factors_.sum_scales.empty() ||
      !factors_.biases.empty()) {
    return std::nullopt;
  }
  return Shortcut{output + pixel * args_.output_stride + (output_offset_ + channel) * output_size_,
                  args_.output_stride,
                  {args_.low, args_.high}};
}

void EpilogueKernel::finish(const Tile& tile, std::byte* output, const std::byte* residual,
                            const float* sum_scales) const {
  kernels::EpilogueArgs args = args_;
  args.sums = tile.sums;
  args.sums_stride = tile.sums_stride;
  args.rows = tile.pixels;
  args.columns = tile.channels;
  const auto from = [&](const Floats& values) {
    return values.empty() ? nullptr : &values[tile.first_channel];
  };
  args.scales = sum_scales != nullptr ? sum_scales + tile.first_channel : from(factors_.sum_scales);
  args.biases = from(factors_.biases);
  args.multipliers = from(factors_.multipliers);
  if (residual != nullptr) {
    args.residual =
        residual + tile.first_pixel * args.residual_stride + tile.first_channel * residual_size_;
  }
  args.output = output + tile.first_pixel * args.output_stride +
                (output_offset_ + tile.first_channel) * output_size_;
  kernels_.epilogue(args);
}

}  // namespace octavo
