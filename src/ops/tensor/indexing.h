// ONNX's operators that gather or scatter elements by indices or by a condition, with ONNX's
// attributes. A scatter's `reduction` is none, add, mul, max, min or mean; the mean includes the
// old element.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

struct Gather {
  int64_t axis = 0;
  static constexpr Movement kMovement = Movement::kSelect;
  OCTAVO_OP(Gather, axis);
};

struct GatherElements {
  int64_t axis = 0;
  OCTAVO_OP(GatherElements, axis);
};

struct GatherND {
  int64_t batch_dims = 0;
  OCTAVO_OP(GatherND, batch_dims);
};

struct ScatterElements {
  int64_t axis = 0;
  std::string reduction = "none";
  OCTAVO_OP(ScatterElements, axis, reduction);
};

struct ScatterND {
  std::string reduction = "none";
  OCTAVO_OP(ScatterND, reduction);
};

struct Compress {
  std::optional<int64_t> axis;
  OCTAVO_OP(Compress, axis);
};

OCTAVO_PLAIN_OP(NonZero);

}  // namespace octavo::ops
