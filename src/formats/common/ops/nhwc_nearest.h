// Nearest-neighbour resizing as TensorFlow and TFLite do it. They multiply an index by input /
// output in float32, where ONNX divides it by output / input, and at a tie the two pick other
// pixels.
#pragma once

#include "ir/builder.h"
#include "ops/vision/resize.h"

namespace octavo::nhwc {

struct NearestRule {
  bool align_corners = false;
  bool half_pixel_centers = false;
};

// The places in the input, as float32, that the elements of an axis come from. Both sizes are
// scalars of that type.
ValueId source_places(Builder& b, ValueId input, ValueId output, NearestRule rule);

// An entry of a list of sizes, as such a scalar.
ValueId size_at(Builder& b, ValueId sizes, int64_t index);

// Whether `op`, on axes 2 and 3, is known to pick the same pixels. `x` is [N, H, W, C], and `size`
// is int64 [2].
bool picks_alike(const Builder& b, ValueId x, ValueId size, const ops::Resize& op,
                 NearestRule rule);

// It works out the indices in the graph, and gathers rows and then columns.
ValueId gather_nearest(Builder& b, ValueId x, ValueId size, NearestRule rule);

}  // namespace octavo::nhwc
