// Putting real numbers into an input of any type.
#pragma once

#include <vector>

#include "data/feed/feed.h"

namespace octavo {

// Whether `dtype` holds every value; for a float type, that allows rounding.
bool holds_all(DType dtype, const std::vector<double>& values);

// Quantizes with the target's step and zero point, saturating.
void quantize_for(const FeedTarget& target, std::vector<double>& values);

// The list of values of this type that `bytes` holds. Throws if some bytes are left over.
Tensor values_in(const Tensor& bytes, DType dtype);

}  // namespace octavo
