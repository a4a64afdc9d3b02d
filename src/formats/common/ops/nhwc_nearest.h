// Nearest-neighbour resizing as TensorFlow and TFLite do it. They multiply an index by input /
// output in float32, while ONNX divides it by output / input, and at a tie the pixels differ.
#pragma once

#include "ir/builder.h"
#include "ops/vision/resize.h"

namespace octavo::nhwc {

struct NearestRule {
  bool align_corners = false;
  bool half_pixel_centers = false;
};

// Returns, for each output index of an axis, its position in the input as float32. `input` and
// `output` are the axis's sizes, as float32 scalars.
ValueId source_positions(Builder& b, ValueId input, ValueId output, NearestRule rule);

// Returns sizes[index] as a float32 scalar.
ValueId size_at(Builder& b, ValueId sizes, int64_t index);

// Whether `op`, on axes 2 and 3, is known to pick the pixels that `rule` does. `x` is [N, H, W, C],
// and `size` is int64 [2].
bool picks_same_pixels(const Builder& b, ValueId x, ValueId size, const ops::Resize& op,
                       NearestRule rule);

// Resizes by `rule` exactly: computes the indices in the graph, and gathers rows and then columns.
ValueId gather_nearest(Builder& b, ValueId x, ValueId size, NearestRule rule);

}  // namespace octavo::nhwc
