// Resizes, crops and pads images. It resamples exactly as Pillow does, or within one grey level of
// OpenCV.
#pragma once

#include <cstdint>

#include "data/images/image_settings.h"
#include "octavo/metric.h"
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

struct FittedImage {
  Tensor pixels;
  // Maps the original image's coordinates to those of `pixels`.
  ImagePlacement placement;
};

// Brings `image`, uint8 [height, width, 1 or 3], to the size of a model's input. A dynamic (not
// positive) side comes from the settings, or else from the image. It throws if the settings lack a
// dynamic side of a letterbox, or a dynamic height for kFitHeight.
FittedImage fit_to_input(const Tensor& image, const ImageSettings& settings, int64_t height,
                         int64_t width);

}  // namespace octavo
