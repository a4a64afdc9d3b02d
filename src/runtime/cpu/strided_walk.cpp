#include "runtime/cpu/strided_walk.h"

#include <algorithm>

namespace octavo {

void StridedWalk::simplify(size_t least_rank) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto runs_on = [&](const Ints& steps) {
      return steps[kept - 1] == steps[axis] * shape[axis];
    };
    if (kept > 0 && std::ranges::all_of(strides, runs_on)) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Ints& steps : strides) steps[kept - 1] = steps[axis];
  }
  const size_t missing = least_rank - std::min(least_rank, kept);
  shape.resize(kept);
  shape.insert(shape.begin(), missing, 1);
  for (Ints& steps : strides) {
    steps.resize(kept);
    steps.insert(steps.begin(), missing, 0);
  }
}

}  // namespace octavo
