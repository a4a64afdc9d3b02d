#include "cli/terminal/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>

namespace octavo::cli {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// Returns the offset in bytes of the character with this index.
size_t offset_of(std::string_view text, size_t characters) {
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (!is_continuation(text[offset]) && characters-- == 0) return offset;
  }
  return text.size();
}

// The Levenshtein distance.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

template <class T>
bool parse_all(std::string_view text, T& value) {
  text = stripped(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::string shell_quoted(std::string_view text) {
  const bool escapes = visible_text(text) != text;
  std::string inner;
  for (const char c : text) {
    if (c == '\'') {
      inner += escapes ? "\\'" : "'\\''";
    } else {
      inner.append(c == '\\' && escapes ? 2 : 1, c);
    }
  }
  return fmt::format("{}'{}'", escapes ? "$" : "", visible_text(inner));
}

size_t width_of(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

std::string shortened(std::string_view text, size_t width) {
  constexpr std::string_view kGap = "..";
  const size_t full = width_of(text);
  if (full <= width) return std::string(text);
  const size_t kept = std::max(width, kGap.size()) - kGap.size();
  const size_t head = kept / 3;  // Layers' names differ mostly at the end.
  return fmt::format("{}{}{}", text.substr(0, offset_of(text, head)), kGap,
                     text.substr(offset_of(text, full - (kept - head))));
}

std::string wrapped(std::string_view lead, std::string_view text, size_t indent) {
  const std::string whole = visible_text(text);
  std::string result;
  std::string start(lead);
  std::string_view rest = whole;
  do {
    size_t end = offset_of(rest, kColumns - std::min(width_of(start), kColumns - 1));
    if (const size_t space = rest.rfind(' ', end); end < rest.size() && space != rest.npos) {
      end = space;
    }
    result += fmt::format("{}{}\n", start, rest.substr(0, end));
    rest = stripped(rest.substr(end));
    start.assign(indent, ' ');
  } while (!rest.empty());
  return result;
}

std::string_view stripped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

Strings comma_separated(std::string_view text) {
  Strings parts;
  for (size_t comma = 0; comma != text.npos; text.remove_prefix(comma + 1)) {
    comma = text.find(',');
    parts.emplace_back(stripped(text.substr(0, comma)));
  }
  return parts;
}

std::string joined(const Strings& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string did_you_mean(std::string_view word, const Strings& names) {
  size_t limit = std::max<size_t>(2, word.size() / 3);
  std::string hint;
  for (const auto& name : names) {
    const size_t distance =
        word.size() > 3 && name.starts_with(word) ? 1 : edit_distance(word, name);
    if (distance > limit || distance == 0 || 2 * distance > name.size()) continue;
    hint = fmt::format("; did you mean '{}'?", name);
    limit = distance - 1;
  }
  return hint;
}

int64_t parse_integer(std::string_view text) {
  int64_t value = 0;
  if (!parse_all(text, value)) refuse("'{}' is not a whole number", text);
  return value;
}

double parse_number(std::string_view text) {
  double value = 0;
  if (!parse_all(text, value) || !(std::abs(value) <= std::numeric_limits<float>::max())) {
    refuse("'{}' is not a number", text);
  }
  return value;
}

std::vector<float> parse_numbers(std::string_view text) {
  std::vector<float> values;
  for (const auto& part : comma_separated(text)) {
    values.push_back(static_cast<float>(parse_number(part)));
  }
  return values;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  if (size >= 1e6) return fmt::format("{:.1f} MB", size / 1e6);
  return size >= 1e3 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{} B", bytes);
}

std::string format_milliseconds(double milliseconds) {
  if (milliseconds >= 100) return fmt::format("{:.1f}", milliseconds);
  return fmt::format("{:.{}f}", milliseconds, milliseconds >= 1 ? 2 : 3);
}

}  // namespace octavo::cli
