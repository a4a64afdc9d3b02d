// Resampling images exactly as Pillow does, or within one grey level of OpenCV.
#pragma once

#include <cstdint>

#include "data/images/image_settings.h"
#include "octavo/tensor.h"

namespace octavo {

// The resizing of one axis: pixels [source_begin, source_begin + source_size) are resized to `size`
// pixels, of which only [begin, begin + count) are computed.
struct ResizeAxis {
  int64_t source_begin = 0;
  int64_t source_size = 0;
  int64_t size = 0;
  int64_t begin = 0;
  int64_t count = 0;
};

// Resizes uint8 [height, width, C] to [rows.count, columns.count, C], where C is 1 or 3.
Tensor resize_image(const Tensor& image, const ResizeAxis& rows, const ResizeAxis& columns,
                    Interpolation interpolation, ResizeStyle style);

}  // namespace octavo
