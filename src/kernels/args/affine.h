// The arguments of the affine microkernel, which scales, shifts and converts a matrix in one pass.
#pragma once

#include "kernels/args/types.h"

namespace octavo::kernels {

// Takes an element x of a row to (x - offset) * scale.
struct RowFactors {
  float offset;
  float scale;
};

struct InputRows {
  Element element;
  const std::byte* first;
  int64_t stride;
};

struct OutputRows {
  Element element;
  std::byte* first;
  int64_t stride;
};

// Each operation rounds to float:
//
//   v = float(x)                                              of float, uint8, int16 or int32
//   v = (v - row_factors[r].offset) * row_factors[r].scale    if given
//   v = v * scales[c]                                         if given
//   v = v + biases[c]                                         if given
//   v = v + (other - offset) * scale                          if given, as float or uint8
//   v = clamp(v, low, high)
//
// A uint8 output is then round(v) + zero_point, and an int16 output is round(v). Ties round to
// even, NaN becomes `low`, and the bounds must keep the result in range. The output may be an input
// that has its type and its stride.
//
// Only float and uint8 inputs take `other` or give int16, and not both at once. An int16 input
// gives only uint8.
struct AffineArgs {
  int64_t rows;
  int64_t columns;
  InputRows x;
  OutputRows y;
  const RowFactors* row_factors;
  bool rows_alike;  // Whether row_factors[0] serves every row.
  const float* scales;
  const float* biases;
  InputRows other;
  RowFactors other_factors;
  bool multiplies;  // Whether `other` multiplies v, instead of being added to it.
  Bounds bounds;
  int32_t zero_point;
};

}  // namespace octavo::kernels
