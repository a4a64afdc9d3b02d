// Symmetric round-to-nearest (RTN) quantization of constants, with a scale for each row.
#pragma once

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

inline constexpr float kMaxFloat16 = 65504;

struct Rounded {
  Tensor integers;
  Floats scales;
};

// Reads finite float32 values as a matrix of `rows` rows. For each row, scale = max|x| / max_level,
// and integers = round(x / scale). `dtype` is int8, int16 or int32.
Rounded round_rows(const Tensor& real, int64_t rows, DType dtype, float max_level);

}  // namespace octavo
