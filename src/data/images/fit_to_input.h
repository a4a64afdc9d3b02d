// Brings an image to the size of a model's input by cropping, resizing and padding.
#pragma once

#include <cstdint>

#include "data/images/image_settings.h"
#include "octavo/metric.h"
#include "octavo/tensor.h"

namespace octavo {

struct FittedImage {
  Tensor pixels;
  // Maps the original image's coordinates to those of `pixels`.
  ImagePlacement placement;
};

// `image` is uint8 [height, width, 1 or 3]. If the input's `height` or `width` is dynamic (not
// positive), it comes from the settings, or else from the image.
FittedImage fit_to_input(const Tensor& image, const ImageSettings& settings, int64_t height,
                         int64_t width);

}  // namespace octavo
