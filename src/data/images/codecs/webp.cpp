#include <webp/decode.h>

#include "base/error.h"
#include "base/fatal_error.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

// After the RIFF header come chunks: a name, a length, and contents that are padded to even.
ByteSpan exif_in(ByteSpan bytes) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);  // Some writers copy it from JPEG.
  for (uint64_t at = 12; at + 8 <= bytes.size();) {
    const uint64_t length = little_endian(bytes, at + 4, 4);
    if (length > bytes.size() - at - 8) break;
    if (as_text(bytes).substr(at, 4) == "EXIF") {
      const ByteSpan exif = bytes.subspan(at + 8, length);
      return exif.subspan(as_text(exif).starts_with(kPrefix) ? kPrefix.size() : 0);
    }
    at += 8 + length + length % 2;
  }
  return {};
}

void expect_success(VP8StatusCode status) {
  if (status == VP8_STATUS_OUT_OF_MEMORY) out_of_memory();
  if (status != VP8_STATUS_OK) fail("the WebP is truncated or damaged");
}

}  // namespace

Tensor decode_webp(ByteSpan bytes, ImageUse /*use*/) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPDecoderConfig config;
  OCTAVO_ASSERT(WebPInitDecoderConfig(&config) != 0);
  expect_success(WebPGetFeatures(data, bytes.size(), &config.input));
  if (config.input.has_animation != 0) unsupported("this WebP is an animation; save one frame");
  Tensor image = new_image(config.input.height, config.input.width, 3);
  config.output.colorspace = MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {image.values<uint8_t>().data(), config.input.width * 3,
                          image.byte_size()};
  expect_success(WebPDecode(data, bytes.size(), &config));
  return turn_upright(image, exif_in(bytes));
}

}  // namespace octavo
