// Reading one number from text, whatever the locale.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace octavo {

// Returns the number that the whole of `text` spells, if any. An integer may be given a base.
template <class Number, class... Base>
std::optional<Number> decode_number(std::string_view text, Base... base) {
  Number number = 0;
  const char* end = text.data() + text.size();
  const auto [parsed, error] = std::from_chars(text.data(), end, number, base...);
  return error == std::errc() && parsed == end ? std::optional(number) : std::nullopt;
}

// Like decode_number(), but also accepts a leading '+'.
template <class Number>
std::optional<Number> decode_signed_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  return decode_number<Number>(text);
}

}  // namespace octavo
