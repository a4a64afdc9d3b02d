#include "runtime/cpu/strided_walk.h"

#include <algorithm>

namespace octavo {

void StridedWalk::simplify(size_t min_rank) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto is_contiguous = [&](const Ints& own) {
      return own[kept - 1] == own[axis] * shape[axis];
    };
    if (kept > 0 && std::ranges::all_of(strides, is_contiguous)) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Ints& own : strides) own[kept - 1] = own[axis];
  }
  const size_t missing = min_rank - std::min(min_rank, kept);
  shape.resize(kept);
  shape.insert(shape.begin(), missing, 1);
  for (Ints& own : strides) {
    own.resize(kept);
    own.insert(own.begin(), missing, 0);
  }
}

}  // namespace octavo
