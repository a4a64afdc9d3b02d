#pragma once

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

inline constexpr float kLargestHalf = 65504;

struct Rounded {
  Tensor integers;
  Floats scales;
};

// Rounds finite float32 values symmetrically and to nearest, with a scale for each of `rows` equal
// stretches that takes the largest of it to `most`. The type is int8, int16 or int32.
Rounded round_rows(const Tensor& real, int64_t rows, DType dtype, float most);

}  // namespace octavo
