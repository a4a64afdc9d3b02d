// Index arithmetic for loops over several strided or broadcast tensors at once.
#pragma once

#include <vector>

#include "base/shape.h"

namespace octavo {

// A shape that several tensors are walked over together, each by its own strides.
struct StridedWalk {
  Shape shape;
  std::vector<Ints> strides;  // [tensor][axis]. A stride of 0 broadcasts.

  // Drops axes of size 1 and merges adjacent axes that are contiguous in every tensor. Then adds
  // leading axes of size 1 until there are `min_rank`.
  void simplify(size_t min_rank);

  // Returns a tensor's offset at the row-major position `index` within the first `axes` axes.
  int64_t offset(size_t tensor, int64_t index, size_t axes) const {
    int64_t result = 0;
    for (size_t axis = axes; axis-- > 0 && index > 0; index /= shape[axis]) {
      result += index % shape[axis] * strides[tensor][axis];
    }
    return result;
  }
};

}  // namespace octavo
