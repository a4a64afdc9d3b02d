#pragma once

#include <vector>

#include "base/shape.h"

namespace octavo {

// A shape that several tensors are walked over together, each by its own strides.
struct StridedWalk {
  Shape shape;
  std::vector<Ints> strides;

  // Drops axes of extent 1 and joins neighbours that every tensor passes over as one, then adds
  // leading axes of extent 1 until there are `least_rank`.
  void simplify(size_t least_rank);

  // Where a tensor is at the place whose row-major number, over the first `axes` axes, is `index`.
  int64_t offset(size_t tensor, int64_t index, size_t axes) const {
    int64_t result = 0;
    for (size_t axis = axes; axis-- > 0 && index > 0; index /= shape[axis]) {
      result += index % shape[axis] * strides[tensor][axis];
    }
    return result;
  }
};

}  // namespace octavo
