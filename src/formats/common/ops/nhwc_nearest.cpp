// Nearest-neighbour resizing that picks the same pixels as TensorFlow and TFLite.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/nhwc_ops.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"

namespace octavo::nhwc {
namespace {

Ints nearest_indices(int64_t input, int64_t output, NearestRule rule) {
  const int64_t shrink = rule.align_corners && output > 1 ? 1 : 0;
  const float scale = static_cast<float>(input - shrink) / static_cast<float>(output - shrink);
  Ints indices = iota(output);
  for (int64_t& index : indices) {
    const float position =
        (static_cast<float>(index) + (rule.half_pixel_centers ? 0.5F : 0)) * scale;
    index = std::min(static_cast<int64_t>(rule.align_corners ? std::round(position) : position),
                     input - 1);
  }
  return indices;
}

}  // namespace

bool picks_same_pixels(const Builder& b, ValueId x, ValueId size, const ops::Resize& op,
                       NearestRule rule) {
  constexpr int64_t kMaxSide = 1 << 20;
  const Tensor* sizes = b.graph().constant(size);
  const TensorType& type = b.type(x);
  if (sizes == nullptr || !type.has_rank() || type.rank() != 4 || sizes->size() != 2) return false;
  const std::optional<Ints> from = to_numbers({type.dim(1), type.dim(2)});
  if (!from) return false;
  const Ints to = to_ints(*sizes);
  // Resize will refuse such sizes, with a better message.
  if (std::ranges::min(to) < 1 || std::ranges::max(to) > kMaxSide || std::ranges::min(*from) < 1)
    return true;
  return std::ranges::all_of(ops::resize_axes(op, {1, 1, (*from)[0], (*from)[1]}, {}, {}, *sizes),
                             [&](const ops::ResizeAxis& axis) {
                               return axis.sources == nearest_indices((*from)[axis.axis - 2],
                                                                      to[axis.axis - 2], rule);
                             });
}

ValueId size_at(Builder& b, ValueId sizes, int64_t index) {
  const ValueId position = b.scalar(static_cast<double>(index), DType::kInt64);
  return arrays::cast_to(b, b.add(ops::Gather{}, {sizes, position}), DType::kFloat32);
}

ValueId source_positions(Builder& b, ValueId input, ValueId output, NearestRule rule) {
  const ValueId one = b.scalar(1);
  ValueId positions = b.add(ops::Range{}, {b.scalar(0), output, one});
  if (rule.half_pixel_centers) positions = b.add(ops::Add{}, {positions, b.scalar(0.5)});
  if (rule.align_corners) {
    input = b.add(ops::Sub{}, {input, one});
    output = b.add(ops::Max{}, {b.add(ops::Sub{}, {output, one}), one});
  }
  return b.add(ops::Mul{}, {positions, b.add(ops::Div{}, {input, output})});
}

ValueId gather_nearest(Builder& b, ValueId x, ValueId size, NearestRule rule) {
  for (const int64_t axis : {1, 2}) {
    const ValueId input = size_at(b, arrays::shape_of(b, x), axis);
    ValueId positions = source_positions(b, input, size_at(b, size, axis - 1), rule);
    if (rule.align_corners) positions = b.add(ops::Add{}, {positions, b.scalar(0.5)});
    positions = b.add(ops::Min{}, {positions, b.add(ops::Sub{}, {input, b.scalar(1)})});
    x = b.add(ops::Gather{axis}, {x, arrays::cast_to(b, positions, DType::kInt64)});
  }
  return x;
}

}  // namespace octavo::nhwc
