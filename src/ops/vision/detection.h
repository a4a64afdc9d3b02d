// ONNX's greedy non-maximum suppression. Each row of its output is (batch, class, box index).
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// (boxes, scores, max_per_class?, iou_threshold?, score_threshold?) -> [selected, 3]
struct NonMaxSuppression {
  bool center_point_box = false;  // Boxes are (centre x, centre y, width, height), not corners.
  OCTAVO_OP(NonMaxSuppression, center_point_box);
};

}  // namespace octavo::ops
