// ONNX's operators that generate a tensor from a shape, a range or indices.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// Its input is the shape. Without a `value`, it gives float32 zeros.
struct ConstantOfShape {
  Tensor value;
  OCTAVO_OP(ConstantOfShape, value);
};

// (start, limit, delta)
OCTAVO_PLAIN_OP(Range);

struct EyeLike {
  std::optional<DType> dtype;
  int64_t k = 0;  // The diagonal that holds the ones; 0 is the main one, and 1 lies above it.
  OCTAVO_OP(EyeLike, dtype, k);
};

// (indices, depth, [off value, on value])
struct OneHot {
  int64_t axis = -1;
  OCTAVO_OP(OneHot, axis);
};

}  // namespace octavo::ops
