// Turns a range into the scale and the zero point of an activation. With n bits:
//
//   kAsymmetric       unsigned, scale = (high - low) / (2^n - 1), zero point = round(-low / scale)
//   kSymmetric        signed, zero point = 0, and the smallest scale that covers the range
//   kSymmetricUInt8   as kAsymmetric if no value is negative, and otherwise as kSymmetric
//   kPowerOfTwo       as kSymmetric, with the scale rounded up to a power of two
#pragma once

#include "compile/quantizers.h"
#include "quant/recipe/choices.h"

namespace octavo::quant {

struct Range {
  float low = 0;
  float high = 0;

  friend bool operator==(const Range&, const Range&) = default;
};

// `choice` gives the range and n, which is 8 or 16. The range is widened to hold 0, and the scale
// is finite and positive for any finite range.
Quantizer quantizer_for(const TensorChoice& choice, Scheme scheme);

// Returns the real values of the quantizer's lowest and highest integers.
Range representable_range(const Quantizer& quantizer);

// Returns a quantizer for the same real values, with unsigned integers of the same width.
Quantizer as_unsigned(const Quantizer& quantizer);

}  // namespace octavo::quant
