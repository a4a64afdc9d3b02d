// Boxes, and the greedy suppression of those that overlap.
#pragma once

#include <span>

#include "base/shape.h"

namespace octavo::ops {

// In float32, like the frameworks: rounding decides about an overlap that is at the threshold.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

// The indices of the scores above `threshold`, best first, and equal ones in order.
Ints rank_scores(std::span<const float> scores, float threshold);

// The first `most` of `candidates` whose intersection over union with each one that was kept
// before is at most `threshold`. A box that is empty or inside out overlaps nothing.
Ints suppress_overlaps(std::span<const Box> boxes, const Ints& candidates, float threshold,
                       int64_t most);

}  // namespace octavo::ops
