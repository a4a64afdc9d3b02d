// Bringing an image to the size of a model's input: cropping, resizing and borders.
#pragma once

#include <cstdint>

#include "data/images/image_settings.h"
#include "octavo/metric.h"
#include "octavo/tensor.h"

namespace octavo {

struct FramedImage {
  Tensor pixels;
  ImagePlacement placement;
};

// A `height` or `width` that is not positive is left to the settings, or else to the image.
FramedImage frame_image(const Tensor& image, const ImageSettings& settings, int64_t height,
                        int64_t width);

}  // namespace octavo
