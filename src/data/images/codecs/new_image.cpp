// Allocates images. The runtime library needs this file, but links no decoder.
#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "data/images/codecs/codecs.h"

namespace octavo {

void check_image_size(int64_t height, int64_t width) {
  if (height <= 0 || width <= 0) fail("an image cannot be {}x{} pixels", width, height);
  const std::string what = fmt::format("an image of {}x{}", width, height);
  limits::kImageSide.check(std::max(height, width), what, "scale it down");
  limits::kImagePixels.check(height * width, what, "scale it down");
}

Tensor new_image(int64_t height, int64_t width, int64_t channels, DType dtype) {
  check_image_size(height, width);
  return {dtype, {height, width, channels}};
}

}  // namespace octavo
