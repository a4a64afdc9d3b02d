#include "preprocess/conversions.h"

#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"

namespace octavo {
namespace {

using enum ColorFormat;

bool in_one_plane(ColorFormat format) { return format == kNv12 || format == kI420; }
bool starts_with_blue(ColorFormat format) { return format == kBgr || format == kBgrx; }

Dim scaled(Dim dim, int64_t numerator, int64_t denominator) {
  if (!dim.known()) return {};
  if (dim.value() % denominator != 0) fail("a YUV picture must have an even height and width");
  return dim.value() / denominator * numerator;
}

// Splits [N,3H/2,W,1] into luma [N,H,W,1] and chroma [N,H/2,W/2,2].
ValueIds split_plane(Builder& b, ValueId plane, ColorFormat format) {
  const auto divided = [&](int64_t axis, int64_t divisor) {
    const ValueId size = b.add(ops::ShapeOf{.start = axis, .end = axis + 1}, {plane});
    return b.add(ops::Div{}, {size, b.ints({divisor})});
  };
  const ValueId half_height = divided(1, 3);
  const ValueId half_width = divided(2, 2);
  const ValueId height = b.add(ops::Add{}, {half_height, half_height});
  const ValueId end = b.ints({std::numeric_limits<int64_t>::max()});
  const ValueId luma = b.add(ops::Slice{}, {plane, b.ints({0}), height, b.ints({1})});
  const ValueId rest = b.add(ops::Slice{}, {plane, height, end, b.ints({1})});
  const auto reshaped = [&](ValueIds shape) {
    return b.add(ops::Reshape{}, {rest, b.add(ops::Concat{}, std::move(shape))});
  };
  if (format == kNv12) return {luma, reshaped({b.ints({0}), half_height, half_width, b.ints({2})})};
  const ValueId u_then_v = reshaped({b.ints({0, 2}), half_height, half_width});
  return {luma, b.add(ops::Transpose{to_channels_last(4)}, {u_then_v})};
}

// Converts float32 planes by ITU-R BT.601, with limited range (luma from 16 to 235).
ValueId yuv_to_rgb(Builder& b, ValueIds planes, ColorFormat format) {
  if (in_one_plane(format)) planes = split_plane(b, planes[0], format);
  const ValueId doubled = b.floats({1, 2, 2, 1});
  for (size_t i = 1; i < planes.size(); ++i)
    planes[i] = b.add(ops::Resize{}, {planes[i], {}, doubled});
  const ValueId yuv = b.add(ops::Concat{.axis = 3}, planes);
  const ValueId centred = b.add(ops::Sub{}, {yuv, b.floats({16, 128, 128})});
  const Floats matrix = {1.164F, 1.164F, 1.164F, 0, -0.391F, 2.018F, 1.596F, -0.813F, 0};
  const ValueId rgb = b.add(ops::MatMul{}, {centred, b.constant(Tensor::of({3, 3}, matrix))});
  return b.add(ops::Clip{}, {rgb, b.scalar(0), b.scalar(255)});
}

ValueId select_channels(Builder& b, ValueId value, ColorFormat from, bool blue_first,
                        int64_t axis) {
  const bool reversed = starts_with_blue(from) != blue_first;
  if (channel_count(from) == 3 && !reversed) return value;
  const Ints order = from == kGrey ? Ints{0, 0, 0} : reversed ? Ints{2, 1, 0} : Ints{0, 1, 2};
  return b.add(ops::Gather{.axis = axis}, {value, b.ints(order)});
}

ValueId rgb_to_grey(Builder& b, ValueId rgb, int64_t axis) {
  const ValueId real = convert_type(b, rgb, DType::kFloat32);
  const ValueId weights = per_channel(b, real, {0.299F, 0.587F, 0.114F}, axis);
  return b.add(ops::ReduceSum{}, {b.add(ops::Mul{}, {real, weights}), b.ints({axis})});
}

// Returns the indices of the axes in `names` that `other` lacks, and the layout of the rest.
std::pair<Ints, Layout> split_axes(const Strings& names, const Layout& other) {
  Ints extra;
  std::string kept;
  for (int64_t axis = 0; axis < std::ssize(names); ++axis) {
    if (names[axis] != "?" && !other.has(names[axis])) {
      extra.push_back(axis);
    } else {
      kept += (kept.empty() ? "" : ",") + names[axis];
    }
  }
  return {extra, kept.empty() ? Layout::scalar() : Layout("[" + kept + "]")};
}

}  // namespace

ValueId convert_type(Builder& builder, ValueId value, DType dtype) {
  const DType from = builder.type(value).dtype;
  if (from == dtype) return value;
  if (is_float(from) && is_integer(dtype)) {
    // A 16-bit float does not hold the limits of a 16-bit integer.
    if (size_of(from) == 2 && size_of(dtype) == 2)
      return convert_type(builder, convert_type(builder, value, DType::kFloat32), dtype);
    value = builder.add(ops::Round{}, {value});
    // Floats do not hold the limits of the wider types.
    if (size_of(dtype) <= 2) {
      const auto limit = [&](int64_t n) { return builder.scalar(static_cast<double>(n), from); };
      value = builder.add(ops::Clip{}, {value, limit(lowest_of(dtype)), limit(highest_of(dtype))});
    }
  }
  return builder.add(ops::Cast{dtype}, {value});
}

ValueId convert_layout(Builder& builder, ValueId value, const Layout& from, const Layout& to) {
  const int64_t rank = builder.type(value).rank();
  const int64_t new_rank = to.rank().value_or(rank);
  if (new_rank < rank) {
    const auto [dropped, rest] = split_axes(from.axes(rank), to);
    if (rest.rank() == new_rank) {
      return convert_layout(builder, builder.add(ops::Squeeze{}, {value, builder.ints(dropped)}),
                            rest, to);
    }
  } else if (new_rank > rank) {
    const auto [added, rest] = split_axes(to.axes(new_rank), from);
    if (rest.rank() == rank) {
      return builder.add(ops::Unsqueeze{},
                         {convert_layout(builder, value, from, rest), builder.ints(added)});
    }
  }
  const Ints order = from.permutation_to(to, rank);
  return order == iota(rank) ? value : builder.add(ops::Transpose{order}, {value});
}

bool is_yuv(ColorFormat format) {
  return in_one_plane(format) || format == kNv12TwoPlanes || format == kI420ThreePlanes;
}

int64_t channel_count(ColorFormat format) {
  if (format == kGrey) return 1;
  return format == kRgbx || format == kBgrx ? 4 : 3;
}

std::vector<Plane> planes_of(ColorFormat format, const Dims& picture) {
  if (!is_yuv(format)) return {{"", picture}};
  if (picture.size() != 4) fail("a YUV picture is NHWC, not {}", to_string(picture));
  const auto chroma = [&](int64_t channels) {
    return Dims{picture[0], scaled(picture[1], 1, 2), scaled(picture[2], 1, 2), channels};
  };
  const Plane u = {"/u", chroma(1)};
  if (in_one_plane(format)) return {{"", {picture[0], scaled(picture[1], 3, 2), picture[2], 1}}};
  const Plane luma = {"/y", {picture[0], picture[1], picture[2], 1}};
  if (format == kNv12TwoPlanes) return {luma, {"/uv", chroma(2)}};
  return {luma, u, {"/v", u.dims}};
}

Dims picture_of(ColorFormat format, Dims plane) {
  if (in_one_plane(format) && plane.size() == 4) plane[1] = scaled(plane[1], 2, 3);
  return plane;
}

ValueId convert_color(Builder& builder, const ValueIds& planes, ColorFormat from, ColorFormat to,
                      int64_t channel_axis) {
  if (from == to && planes.size() == 1) return planes[0];
  if (to != kRgb && to != kBgr && to != kGrey)
    unsupported("colours convert only to RGB, BGR or grey");
  const DType dtype = builder.type(planes[0]).dtype;
  ValueId value = planes[0];
  if (is_yuv(from)) {
    ValueIds real;
    for (const ValueId plane : planes)
      real.push_back(convert_type(builder, plane, DType::kFloat32));
    value = yuv_to_rgb(builder, real, from);
    from = kRgb;
  }
  merge(builder.type(value).dim(channel_axis), channel_count(from), "the colour format's channels");
  value = select_channels(builder, value, from, to == kBgr, channel_axis);
  if (to == kGrey) value = rgb_to_grey(builder, value, channel_axis);
  return convert_type(builder, value, dtype);
}

ValueId per_channel(Builder& builder, ValueId value, const Floats& numbers, int64_t axis) {
  const TensorType& type = builder.type(value);
  Shape shape(type.rank(), 1);
  shape[axis] = std::ssize(numbers);
  return builder.constant(cast(Tensor::of(shape, numbers), type.dtype));
}

}  // namespace octavo
