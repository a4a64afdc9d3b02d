// Embeds small copies of images in a page. Each function takes uint8 [height, width, 1 or 3], and
// returns a PNG as a data: URL.
#pragma once

#include <string>

#include "octavo/tensor.h"

namespace octavo {

// The central square of the image, at most 112 pixels wide.
std::string thumbnail_url(const Tensor& image);

// The whole image, at most 320 pixels on its longer side.
std::string preview_url(const Tensor& image);

}  // namespace octavo
