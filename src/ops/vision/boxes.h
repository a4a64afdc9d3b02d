// Greedy non-maximum suppression of bounding boxes.
#pragma once

#include <span>

#include "base/shape.h"

namespace octavo::ops {

// Boxes are float32, as in the frameworks, because rounding decides an overlap at the threshold.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

// The indices of the scores above `threshold`, best first, and equal ones in order.
Ints rank_scores(std::span<const float> scores, float threshold);

// Goes through `candidates` in order, and keeps each box whose intersection over union with every
// kept box is at most `threshold`, up to `max_boxes`. An empty or inverted box overlaps nothing.
Ints suppress_overlaps(std::span<const Box> boxes, const Ints& candidates, float threshold,
                       int64_t max_boxes);

}  // namespace octavo::ops
