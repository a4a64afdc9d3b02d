// Decoding JPEG, PNG, BMP, PPM/PGM, WebP and TIFF, recognised by their contents, and encoding PNG.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "octavo/tensor.h"

namespace octavo {

enum class ImageUse {
  kPicture,  // uint8 [height, width, 1 or 3], upright, without alpha.
  kMask,     // uint8 or uint16 [height, width], upright: unscaled palette indices or grey levels.
};

bool is_image(std::span<const std::byte> bytes);

// Whether the path has the extension of one of these formats, in upper or lower case.
bool has_image_extension(std::string_view path);

// A truncated file is an error.
Tensor decode_image(std::span<const std::byte> bytes, ImageUse use = ImageUse::kPicture);

// Decodes an image file. Errors start with the path.
Tensor read_image(const std::string& path, ImageUse use = ImageUse::kPicture);

// Returns the bytes of a PNG file for a uint8 image of [height, width, 3].
std::string encode_png(const Tensor& image);

}  // namespace octavo
