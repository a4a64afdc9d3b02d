// Adds nodes to a graph that convert a tensor's type, layout or colour format. Each convert_
// function returns the converted value.
#pragma once

#include "ir/builder.h"
#include "octavo/layout.h"
#include "octavo/preprocess.h"

namespace octavo {

// A Cast. From float to integer it rounds first, and clamps if the integer has up to 16 bits.
ValueId convert_type(Builder& builder, ValueId value, DType dtype);

// Transposes. Axes of size 1 are added or dropped where the layouts differ in rank.
ValueId convert_layout(Builder& builder, ValueId value, const Layout& from, const Layout& to);

bool is_yuv(ColorFormat format);

// Returns the number of channels. A YUV format counts as 3.
int64_t channel_count(ColorFormat format);

// One of the graph inputs that hold a picture. A YUV format may have up to three.
struct Plane {
  // Appended to the input's name, as "/uv" in "image/uv". It is empty for a format of one plane.
  std::string suffix;
  Dims dims;
};
// Returns the planes of a picture with these dimensions, which are NHWC if the format is YUV.
std::vector<Plane> planes_of(ColorFormat format, const Dims& picture);

// Returns the picture's dimensions, given those of its first plane. The number of channels stays
// that of the plane, so it is 1 for a YUV format.
Dims picture_of(ColorFormat format, Dims plane);

// Converts to RGB, BGR or grey; YUV is limited-range BT.601. The result has the planes' type, and
// its channels on `channel_axis`.
ValueId convert_color(Builder& builder, const ValueIds& planes, ColorFormat from, ColorFormat to,
                      int64_t channel_axis);

// Returns a new constant with the type and rank of `value`, which holds `numbers` along `axis`.
ValueId per_channel(Builder& builder, ValueId value, const Floats& numbers, int64_t axis);

}  // namespace octavo
