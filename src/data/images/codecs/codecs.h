// One decoder per image format. Each returns [height, width, 1 or 3], and for a mask keeps palette
// indices and the stored grey levels.
#pragma once

#include <cstdint>

#include "data/arrays/bytes.h"
#include "data/images/image.h"

namespace octavo {

Tensor decode_jpeg(ByteSpan bytes);
Tensor decode_png(ByteSpan bytes, ImageUse use);
Tensor decode_bmp(ByteSpan bytes, ImageUse use);
Tensor decode_pnm(ByteSpan bytes, ImageUse use);
Tensor decode_webp(ByteSpan bytes);
Tensor decode_tiff(ByteSpan bytes, ImageUse use);

// Both throw if a side is not positive, or the image is past the limits.
void check_image_size(int64_t height, int64_t width);
Tensor new_image(int64_t height, int64_t width, int64_t channels, DType dtype = DType::kUInt8);

// Turns and mirrors `image` as the orientation in an EXIF block (from its TIFF header on) says.
// A damaged block says nothing.
Tensor turn_upright(const Tensor& image, ByteSpan exif);

}  // namespace octavo
