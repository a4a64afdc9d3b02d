// Nodes that convert a tensor's type, layout or colours.
#pragma once

#include "ir/builder.h"
#include "octavo/layout.h"
#include "octavo/preprocess.h"

namespace octavo {

// Floats become the nearest integer that the type holds.
ValueId convert_type(Builder& builder, ValueId value, DType dtype);

// Axes of size 1 are added or dropped where the layouts differ in rank.
ValueId convert_layout(Builder& builder, ValueId value, const Layout& from, const Layout& to);

bool is_yuv(ColorFormat format);

// The number of channels, once a YUV format is converted.
int64_t channel_count(ColorFormat format);

// The inputs that hold a picture in this format, given its dimensions as NHWC if it is YUV.
struct Plane {
  std::string suffix;
  Dims dims;
};
std::vector<Plane> planes_of(ColorFormat format, const Dims& picture);

// The picture's dimensions from those of its first plane.
Dims picture_of(ColorFormat format, Dims plane);

// The result has the planes' type, and its channels on `channel_axis`.
ValueId convert_color(Builder& builder, const ValueIds& planes, ColorFormat from, ColorFormat to,
                      int64_t channel_axis);

// A constant of the value's type and rank that has `numbers` along `axis`.
ValueId per_channel(Builder& builder, ValueId value, const Floats& numbers, int64_t axis);

}  // namespace octavo
