// From a range to a scale and a zero point.
#pragma once

#include "compile/quantizers.h"
#include "quant/recipe/choices.h"

namespace octavo::quant {

struct Range {
  float low = 0;
  float high = 0;

  friend bool operator==(const Range&, const Range&) = default;
};

// The range is widened to hold 0, and the scale is finite and positive for any finite range.
// Asymmetric quantizers are unsigned. Symmetric ones are signed with a zero point of 0, but for
// kSymmetricUInt8 where nothing is negative.
Quantizer quantizer_for(const TensorChoice& choice, Scheme scheme);

// The real values of the quantizer's least and greatest integers.
Range representable_range(const Quantizer& quantizer);

}  // namespace octavo::quant
