// Operators that read or change a shape and leave the elements in their order.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

OCTAVO_PLAIN_OP(Identity);
OCTAVO_PLAIN_OP(Size);

// ONNX's Shape; the name Shape belongs to the type.
struct ShapeOf {
  int64_t start = 0;
  std::optional<int64_t> end;
  OCTAVO_OP(Shape, start, end);
};

// (x, shape)
struct Reshape {
  bool allowzero = false;
  OCTAVO_OP(Reshape, allowzero);
};

struct Flatten {
  int64_t axis = 1;
  OCTAVO_OP(Flatten, axis);
};

// (x, axes?)
struct Squeeze {
  OCTAVO_OP(Squeeze);
};

// (x, axes)
struct Unsqueeze {
  OCTAVO_OP(Unsqueeze);
};

}  // namespace octavo::ops
