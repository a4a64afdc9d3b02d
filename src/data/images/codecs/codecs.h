// One decoder for each image format. Each returns [height, width, 1 or 3]. For ImageUse::kMask, a
// format that has palette indices or 16-bit grey levels returns them as they are stored.
#pragma once

#include <cstdint>

#include "data/files/bytes.h"
#include "data/images/image.h"

namespace octavo {

Tensor decode_jpeg(ByteSpan bytes, ImageUse use);
Tensor decode_png(ByteSpan bytes, ImageUse use);
Tensor decode_bmp(ByteSpan bytes, ImageUse use);
Tensor decode_pnm(ByteSpan bytes, ImageUse use);
Tensor decode_webp(ByteSpan bytes, ImageUse use);
Tensor decode_tiff(ByteSpan bytes, ImageUse use);

// Both throw if a side is not positive, or the image is past the limits.
void check_image_size(int64_t height, int64_t width);
Tensor new_image(int64_t height, int64_t width, int64_t channels, DType dtype = DType::kUInt8);

// Rotates and mirrors `image` by the orientation tag of an EXIF block, which starts at its TIFF
// header. A damaged block leaves the image as it is.
Tensor turn_upright(const Tensor& image, ByteSpan exif);

}  // namespace octavo
