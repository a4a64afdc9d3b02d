#include "report/samples/thumbnails.h"

#include <algorithm>

#include "base/strided_copy.h"
#include "data/images/image.h"
#include "data/images/resize.h"

namespace octavo {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 3) {
    const std::string_view group = bytes.substr(i, 3);
    uint32_t bits = 0;
    for (size_t j = 0; j < group.size(); ++j)
      bits |= static_cast<uint8_t>(group[j]) << (16 - 8 * j);
    for (size_t j = 0; j < 4; ++j)
      text += j > group.size() ? '=' : kDigits[bits >> (18 - 6 * j) & 63];
  }
  return text;
}

std::string resized_url(const Tensor& image, const ResizeAxis& rows, const ResizeAxis& columns) {
  const Tensor small =
      resize_image(image, rows, columns, Interpolation::kBilinear, ResizeStyle::kPillow);
  const Shape colour = {rows.count, columns.count, 3};
  return "data:image/png;base64," + base64(encode_png(gather_strided(
                                        small, colour, broadcast_strides(small.shape(), colour))));
}

}  // namespace

std::string preview_url(const Tensor& image) {
  constexpr int64_t kLongerSide = 320;
  const int64_t longer = std::max({image.shape()[0], image.shape()[1], kLongerSide});
  const auto whole = [&](int64_t extent) {
    const int64_t side = std::max<int64_t>(1, extent * kLongerSide / longer);
    return ResizeAxis{0, extent, side, 0, side};
  };
  return resized_url(image, whole(image.shape()[0]), whole(image.shape()[1]));
}

std::string thumbnail_url(const Tensor& image) {
  constexpr int64_t kSide = 112;
  const int64_t square = std::min(image.shape()[0], image.shape()[1]);
  const int64_t side = std::min(square, kSide);
  const auto middle = [&](int64_t extent) {
    return ResizeAxis{(extent - square) / 2, square, side, 0, side};
  };
  return resized_url(image, middle(image.shape()[0]), middle(image.shape()[1]));
}

}  // namespace octavo
