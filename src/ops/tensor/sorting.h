// ONNX's operators that sort elements. The fields are ONNX's attributes.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// (x, k) -> values, indices
struct TopK {
  int64_t axis = -1;
  bool largest = true;
  bool sorted = true;  // The result is sorted either way.
  OCTAVO_OP(TopK, axis, largest, sorted);
};

struct Unique {
  std::optional<int64_t> axis;
  bool sorted = true;
  OCTAVO_OP(Unique, axis, sorted);
};

}  // namespace octavo::ops
