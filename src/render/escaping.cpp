#include "render/escaping.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>

namespace octavo {
namespace {

bool is_visible(uint32_t code) {
  const auto within = [code](uint32_t first, uint32_t last) {
    return code >= first && code <= last;
  };
  const bool control = code < 0x20 || within(0x7F, 0x9F);
  const bool reorders =
      code == 0x061C || within(0x200E, 0x200F) || within(0x2028, 0x202E) || within(0x2066, 0x2069);
  const bool no_character = within(0xD800, 0xDFFF) || within(0xFFFE, 0xFFFF) || code > 0x10FFFF;
  return !control && !reorders && !no_character;
}

// Returns the length in bytes of the first character, or 0 if it is invisible or not valid UTF-8.
size_t visible_length(std::string_view text) {
  constexpr std::array<uint32_t, 5> kMinCode = {0, 0, 0x80, 0x800, 0x10000};  // For each length.
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return is_visible(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (std::countl_one(static_cast<uint8_t>(text[i])) != 1) return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  return code >= kMinCode[length] && is_visible(code) ? length : 0;
}

}  // namespace

std::string visible_text(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size();) {
    if (const size_t length = visible_length(text.substr(i)); length > 0) {
      result += text.substr(i, length);
      i += length;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[i++]));
    }
  }
  return result;
}

std::string escaped_markup(std::string_view text) {
  std::string result;
  for (const char c : visible_text(text)) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    result += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return result;
}

}  // namespace octavo
