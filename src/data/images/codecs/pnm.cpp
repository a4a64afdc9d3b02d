// PGM and PPM. stb_image 2.27 cannot replace this: it refuses the plain forms, does not scale by
// the maximum value, and returns pixels for a truncated file.
#include <algorithm>
#include <charconv>

#include "base/dtype.h"
#include "base/error.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";

// Takes the next decimal number off `text`, passing white space and comments.
int64_t take_number(std::string_view& text) {
  const auto skip_to = [&](size_t place) { text.remove_prefix(std::min(place, text.size())); };
  skip_to(text.find_first_not_of(kSpace));
  while (text.starts_with('#')) {
    skip_to(text.find_first_of("\r\n"));
    skip_to(text.find_first_not_of(kSpace));
  }
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc()) fail("the PPM or PGM is truncated or damaged: a number is missing");
  skip_to(end - text.data());
  return value;
}

}  // namespace

Tensor decode_pnm(ByteSpan bytes, ImageUse use) {
  std::string_view text = as_text(bytes);
  const char variant = text[1];
  text.remove_prefix(2);
  const int64_t width = take_number(text);
  const int64_t height = take_number(text);
  const int64_t max_value = take_number(text);
  if (max_value < 1 || max_value > 0xffff)
    fail("the largest level is {}; it must be 1 to 65535", max_value);

  const int level_size = max_value > 0xff ? 2 : 1;
  const bool plain = variant == '2' || variant == '3';
  // One white space ends the header. A comment may come before it.
  if (text.starts_with('#')) text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  if (text.find_first_of(kSpace) != 0) fail("the PPM or PGM is truncated or damaged in its header");
  const size_t start = bytes.size() - text.size() + 1;
  Tensor image = new_image(height, width, variant == '3' || variant == '6' ? 3 : 1, DType::kUInt16);
  const auto levels = image.values<uint16_t>();
  for (size_t i = 0; i < levels.size(); ++i) {
    const int64_t stored =
        plain ? take_number(text)
              : static_cast<int64_t>(big_endian(bytes, start + i * level_size, level_size));
    if (stored > max_value && use == ImageUse::kMask) {
      fail("the mask is damaged: it has the level {}, but its largest is {}", stored, max_value);
    }
    const int64_t level = std::min(stored, max_value);
    levels[i] = use == ImageUse::kMask ? level : (level * 255 + max_value / 2) / max_value;
  }
  return use == ImageUse::kMask && level_size == 2 ? image : cast(image, DType::kUInt8);
}

}  // namespace octavo
