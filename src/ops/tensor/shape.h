// ONNX's operators that read or change a shape, with its attributes. Elements keep their order.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

struct Identity {
  static constexpr Movement kMovement = Movement::kView;
  OCTAVO_OP(Identity);
};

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
  static constexpr Movement kMovement = Movement::kView;
  OCTAVO_OP(Reshape, allowzero);
};

struct Flatten {
  int64_t axis = 1;
  static constexpr Movement kMovement = Movement::kView;
  OCTAVO_OP(Flatten, axis);
};

// (x, axes?)
struct Squeeze {
  static constexpr Movement kMovement = Movement::kView;
  OCTAVO_OP(Squeeze);
};

// (x, axes)
struct Unsqueeze {
  static constexpr Movement kMovement = Movement::kView;
  OCTAVO_OP(Unsqueeze);
};

}  // namespace octavo::ops
