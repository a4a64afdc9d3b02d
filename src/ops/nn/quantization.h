// ONNX's conversions between real numbers and integers: real = (q - zero_point) * scale. A comment
// such as (x, zero_point?) lists an operator's inputs, with ? after an optional one.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// (x, scale, zero_point?)
struct QuantizeLinear {
  int64_t axis = 1;                   // The axis along which the scales vary, if there are several.
  int64_t block_size = 0;             // If not 0, this many neighbours along `axis` share a scale.
  std::optional<DType> output_dtype;  // By default the zero point's type, or uint8 without one.
  OCTAVO_OP(QuantizeLinear, axis, block_size, output_dtype);
};

// (q, scale, zero_point?)
struct DequantizeLinear {
  int64_t axis = 1;
  int64_t block_size = 0;
  OCTAVO_OP(DequantizeLinear, axis, block_size);
};

// (x) -> q, scale, zero_point
OCTAVO_PLAIN_OP(DynamicQuantizeLinear);

}  // namespace octavo::ops
