// Layers that move, resample or select elements.
#include <algorithm>

#include "base/error.h"
#include "formats/caffe/rules/layer.h"
#include "formats/common/ops/channel_ops.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/resize.h"

namespace octavo::caffe {
namespace {

ValueId slice_along(Builder& b, ValueId x, const Ints& axes, ValueId begins, ValueId ends) {
  return b.add(ops::Slice{}, {x, begins, ends, b.ints(axes)});
}

ValueIds concat(const Layer& l) {
  TextFields& p = l.settings("concat_param");
  return {l.b.add(ops::Concat{p.get<int64_t>("axis", p.get<int64_t>("concat_dim", 1))}, l.inputs)};
}

ValueIds slice(const Layer& l) {
  TextFields& p = l.settings("slice_param");
  Builder& b = l.b;
  const auto axis = p.get<int64_t>("axis", p.get<int64_t>("slice_dim", 1));
  const auto count = static_cast<int64_t>(l.output_count);
  Ints points = p.list<int64_t>("slice_point");
  if (points.empty()) {
    const Dim extent = b.type(l.input()).dim(axis);
    if (extent.known() && extent.value() % count != 0) {
      fail("{} elements cannot be cut into {} equal parts", extent.value(), count);
    }
    return b.add(ops::Split{axis, count}, {l.input()}, l.output_count);
  }
  if (std::ssize(points) != count - 1) fail("{} tops need {} slice points", count, count - 1);
  if (const Dim extent = b.type(l.input()).dim(axis);
      extent.known() && points.back() >= extent.value()) {
    fail("slice point {} lies outside an axis of {}", points.back(), extent.value());
  }
  points.insert(points.begin(), 0);
  points.push_back(INT64_MAX);
  ValueIds parts;
  for (int64_t i = 0; i < count; ++i) {
    if (points[i] >= points[i + 1]) fail("the slice points must increase");
    parts.push_back(
        slice_along(b, l.input(), {axis}, b.ints({points[i]}), b.ints({points[i + 1]})));
  }
  return parts;
}

ValueIds split(const Layer& l) { return ValueIds(l.output_count, l.input()); }

ValueIds crop(const Layer& l) {
  l.expect_inputs(2, 2);
  TextFields& p = l.settings("crop_param");
  Builder& b = l.b;
  const ValueId x = l.inputs[0];
  const int64_t first = normalize_axis(p.get<int64_t>("axis", 2), b.type(x).rank());
  const Ints axes = channels::axes_from(b, x, first);
  Ints offsets = p.list<int64_t>("offset");
  if (!offsets.empty() && std::ranges::min(offsets) < 0) fail("an offset is negative");
  if (offsets.size() <= 1) offsets.resize(axes.size(), offsets.empty() ? 0 : offsets[0]);
  const ValueId sizes = b.add(ops::ShapeOf{.start = first}, {l.inputs[1]});
  const ValueId y =
      slice_along(b, x, axes, b.ints(offsets), b.add(ops::Add{}, {sizes, b.ints(offsets)}));
  for (const int64_t axis : axes) {
    if (conflict(b.type(y).dim(axis), b.type(l.inputs[1]).dim(axis))) {
      fail("{} at offsets {} does not lie within {}", to_string(b.type(l.inputs[1])),
           to_string(offsets), to_string(b.type(x)));
    }
  }
  return {y};
}

// Puts `middle`, in which 0 copies an extent, in place of the axes [begin, end).
ValueId reshape_axes(Builder& b, ValueId x, int64_t begin, int64_t end, const Ints& middle) {
  Ints shape(begin, 0);
  shape.insert(shape.end(), middle.begin(), middle.end());
  const ValueId rest = b.add(ops::ShapeOf{.start = end}, {x});
  return b.add(ops::Reshape{}, {x, b.add(ops::Concat{}, {b.ints(shape), rest})});
}

ValueIds reshape(const Layer& l) {
  TextFields& p = l.settings("reshape_param");
  const int64_t rank = l.b.type(l.input()).rank();
  const int64_t begin = normalize_axis(p.get<int64_t>("axis", 0), rank + 1);
  const auto count = p.get<int64_t>("num_axes", -1);
  if (count < -1 || count > rank - begin) fail("num_axes is {}, but the rank is {}", count, rank);
  return {reshape_axes(l.b, l.input(), begin, count == -1 ? rank : begin + count,
                       p.group("shape").list<int64_t>("dim"))};
}

ValueIds flatten(const Layer& l) {
  TextFields& p = l.settings("flatten_param");
  const int64_t rank = l.b.type(l.input()).rank();
  const int64_t first = normalize_axis(p.get<int64_t>("axis", 1), rank);
  const int64_t last = normalize_axis(p.get<int64_t>("end_axis", -1), rank);
  if (last < first) fail("end_axis lies before axis");
  return {reshape_axes(l.b, l.input(), first, last + 1, {-1})};
}

// The axes that `order` leaves out come after the listed ones, in their original order.
ValueIds permute(const Layer& l) {
  Ints order = l.settings("permute_param").list<int64_t>("order");
  Ints rest = channels::axes_from(l.b, l.input(), 0);
  for (const int64_t axis : order) std::erase(rest, axis);
  order.insert(order.end(), rest.begin(), rest.end());
  return {l.b.add(ops::Transpose{order}, {l.input()})};
}

ValueIds tile(const Layer& l) {
  TextFields& p = l.settings("tile_param");
  Ints repeats(l.b.type(l.input()).rank(), 1);
  repeats[normalize_axis(p.get<int64_t>("axis", 1), std::ssize(repeats))] = p.get<int64_t>("tiles");
  return {l.b.add(ops::Tile{}, {l.input(), l.b.ints(repeats)})};
}

ValueIds shuffle_channel(const Layer& l) {
  const auto groups = l.settings("shuffle_channel_param").get<int64_t>("group", 1);
  return {channels::shuffle(l.b, l.input(), 1, groups)};
}

ValueIds parameter(const Layer& l) {
  l.expect_inputs(0, 0);
  const Ints shape = l.settings("parameter_param").group("shape").list<int64_t>("dim");
  return {l.array(0, to_dims(shape), Filler::kNearZero)};
}

// The Upsample of the YOLO ports. SegNet's layer of that name has a second bottom, and is refused.
ValueIds upsample(const Layer& l) {
  if (l.inputs.size() > 1) unsupported("upsampling by a pooling mask is not supported");
  const auto scale = l.settings("upsample_param").get<float>("scale");
  const ops::Resize op{.coordinate_transformation_mode = "asymmetric", .nearest_mode = "floor"};
  return {l.b.add(op, {l.input(), {}, l.b.floats({1, 1, scale, scale})})};
}

// The Interp layer of DeepLab and PSPNet.
ValueIds interp(const Layer& l) {
  l.expect_inputs(1, 2);
  TextFields& p = l.settings("interp_param");
  p.choice("pad_beg", {"0"});
  p.choice("pad_end", {"0"});
  Builder& b = l.b;
  ValueId size = b.add(ops::ShapeOf{.start = 2}, {l.inputs.back()});
  if (p.has("zoom_factor") || p.has("shrink_factor")) {
    ValueId gaps = b.add(ops::Sub{}, {size, b.ints({1})});
    gaps = b.add(ops::Div{}, {gaps, b.ints({p.get<int64_t>("shrink_factor", 1)})});
    gaps = b.add(ops::Mul{}, {gaps, b.ints({p.get<int64_t>("zoom_factor", 1)})});
    size = b.add(ops::Add{}, {gaps, b.ints({1})});
  } else if (l.inputs.size() == 1) {
    size = b.ints({p.get<int64_t>("height"), p.get<int64_t>("width")});
  }
  size = b.add(ops::Concat{}, {b.add(ops::ShapeOf{.end = 2}, {l.inputs[0]}), size});
  const ops::Resize op{.coordinate_transformation_mode = "align_corners", .mode = "linear"};
  return {b.add(op, {l.inputs[0], {}, {}, size})};
}

ValueIds arg_max(const Layer& l) {
  TextFields& p = l.settings("argmax_param");
  Builder& b = l.b;
  const std::optional<int64_t> axis = p.find<int64_t>("axis");
  const bool with_values = p.get<bool>("out_max_val", false);
  const ValueId x = axis ? l.input() : b.add(ops::Reshape{}, {l.input(), b.ints({0, 1, -1})});
  const ValueIds best =
      b.add(ops::TopK{.axis = axis.value_or(2)}, {x, b.ints({p.get<int64_t>("top_k", 1)})}, 2);
  const ValueId indices = b.add(ops::Cast{DType::kFloat32}, {best[1]});
  if (axis) return {with_values ? best[0] : indices};
  const ValueId y = with_values ? b.add(ops::Concat{.axis = 1}, {indices, best[0]}) : indices;
  const Ints ones = channels::axes_from(b, l.input(), 3);
  return {ones.empty() ? y : b.add(ops::Unsqueeze{}, {y, b.ints(ones)})};
}

ValueIds reduction(const Layer& l) {
  TextFields& p = l.settings("reduction_param");
  Builder& b = l.b;
  const std::string_view operation = p.choice("operation", {"SUM", "ASUM", "SUMSQ", "MEAN"});
  const ops::Reduction drop{.keepdims = false};
  const std::map<std::string_view, Op> operators = {{"SUM", ops::ReduceSum{drop}},
                                                    {"ASUM", ops::ReduceL1{drop}},
                                                    {"SUMSQ", ops::ReduceSumSquare{drop}},
                                                    {"MEAN", ops::ReduceMean{drop}}};
  const int64_t first = normalize_axis(p.get<int64_t>("axis", 0), b.type(l.input()).rank());
  const ValueId y =
      b.add(operators.at(operation), {l.input(), b.ints(channels::axes_from(b, l.input(), first))});
  const auto factor = p.get<float>("coeff", 1);
  return {factor == 1 ? y : b.add(ops::Mul{}, {y, b.scalar(factor)})};
}

}  // namespace

Rules shape_rules() {
  return {{"ArgMax", arg_max},  {"Concat", concat},
          {"Crop", crop},       {"Flatten", flatten},
          {"Interp", interp},   {"Parameter", parameter},
          {"Permute", permute}, {"Reduction", reduction},
          {"Reshape", reshape}, {"ShuffleChannel", shuffle_channel},
          {"Slice", slice},     {"Split", split},
          {"Tile", tile},       {"Upsample", upsample}};
}

}  // namespace octavo::caffe
