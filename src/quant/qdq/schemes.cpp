#include "quant/qdq/schemes.h"

#include <algorithm>
#include <cmath>

namespace octavo::quant {
namespace {

double usable_scale(double scale) {
  // A tensor that was always zero still needs a scale, and no value is better than another.
  constexpr double kScaleForEmptyRange = 0.1;
  constexpr double kMinScale = 1e-20;
  return scale == 0 ? kScaleForEmptyRange : std::max(scale, kMinScale);
}

}  // namespace

Quantizer quantizer_for(const TensorChoice& choice, Scheme scheme) {
  const double low = std::min(choice.low, 0.0F);
  const double high = std::max(choice.high, 0.0F);
  const QuantSpec unsigned_spec = choice.bits == 16 ? DType::kUInt16 : DType::kUInt8;
  const auto steps = static_cast<double>(unsigned_spec.max());
  if (scheme == Scheme::kAsymmetric || (scheme == Scheme::kSymmetricUInt8 && low == 0)) {
    // The sign of a tensor that was always zero is unknown, so its zero point is in the middle.
    const double below = low == high ? 0.5 : -low / (high - low);
    return {unsigned_spec, static_cast<float>(usable_scale((high - low) / steps)),
            std::llround(below * steps)};
  }
  double scale = usable_scale(std::max(-2 * low / (steps + 1), 2 * high / (steps - 1)));
  if (scheme == Scheme::kPowerOfTwo) scale = std::exp2(std::ceil(std::log2(scale)));
  return {choice.bits == 16 ? DType::kInt16 : DType::kInt8, static_cast<float>(scale), 0};
}

Quantizer as_unsigned(const Quantizer& quantizer) {
  return {quantizer.spec.bits == 16 ? DType::kUInt16 : DType::kUInt8, quantizer.scale,
          quantizer.zero_point - quantizer.spec.min()};
}

Range representable_range(const Quantizer& quantizer) {
  return {quantizer.dequantize(quantizer.spec.min()), quantizer.dequantize(quantizer.spec.max())};
}

}  // namespace octavo::quant
