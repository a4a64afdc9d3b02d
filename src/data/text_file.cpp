#include "data/text_file.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/files/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/arrays/bytes.h"

namespace octavo {
namespace {

constexpr std::string_view kSeparators = " \t,;";

void append_utf8(std::string& text, uint64_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint64_t lead = trailing == 0 ? 0 : 0xff80 >> trailing;
  text += static_cast<char>(lead | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

std::string from_utf16(ByteSpan bytes, bool big) {
  const auto read = big ? big_endian : little_endian;
  std::string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    uint64_t code = read(bytes, i, 2);
    if ((code & 0xfc00) == 0xd800 && i + 3 < bytes.size()) {
      i += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (read(bytes, i, 2) & 0x3ff));
    }
    append_utf8(text, code);
  }
  return text;
}

bool is_utf8(std::string_view text) {
  int owed = 0;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (((byte & 0xc0) == 0x80) != (owed > 0)) return false;
    owed = owed > 0 ? owed - 1 : byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : byte >= 0xc0 ? 1 : 0;
  }
  return owed == 0;
}

std::string to_utf8(ByteSpan bytes) {
  const std::string_view text = as_text(bytes);
  // Without a mark, UTF-16 shows by the zero half of its first letter.
  if (text.size() >= 2) {
    if (text.starts_with("\xff\xfe") || text[1] == '\0') return from_utf16(bytes, false);
    if (text.starts_with("\xfe\xff") || text[0] == '\0') return from_utf16(bytes, true);
  }
  if (is_utf8(text)) return std::string(text);
  std::string converted;
  for (const char c : text) append_utf8(converted, static_cast<uint8_t>(c));
  return converted;
}

}  // namespace

std::string read_text(const std::string& path) {
  const MappedFile file(path);
  limits::kTextBytes.check(file.size(), path, "check the path, or split the file");
  const std::string raw = to_utf8(file.bytes());
  std::string text;
  text.reserve(raw.size());
  for (std::string_view rest = raw; !rest.empty();) {
    // Joined files have marks in the middle, and "\r\n" written in text mode becomes "\r\r\n".
    const size_t returns = rest.starts_with("\r\r\n") ? 2 : rest.starts_with("\r\n") ? 1 : 0;
    if (rest.starts_with("\xef\xbb\xbf") || returns > 0) {
      rest.remove_prefix(returns > 0 ? returns : 3);
      continue;
    }
    if (rest == "\x1a") break;  // The end-of-file mark of DOS.
    if (static_cast<uint8_t>(rest[0]) < '\t') {
      fail("{}: this is not a text file, nor an array or image of a known format; check the path",
           path);
    }
    text += rest[0] == '\r' ? '\n' : rest[0];
    rest.remove_prefix(1);
  }
  return text;
}

std::vector<Line> filled_lines(std::string_view text) {
  std::vector<Line> lines;
  int64_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    // A spreadsheet saves an empty row as separators, and perhaps quotes.
    if (line.find_first_not_of(" \t,;\"") == line.npos) continue;
    const size_t begin = line.find_first_not_of(' ');
    lines.push_back({number, line.substr(begin, line.find_last_not_of(kSeparators) + 1 - begin)});
  }
  return lines;
}

std::vector<std::string_view> split_words(std::string_view line) {
  std::vector<std::string_view> words;
  for (size_t begin = line.find_first_not_of(kSeparators); begin != line.npos;) {
    const size_t end = line.find_first_of(kSeparators, begin);
    words.push_back(line.substr(begin, end - begin));
    begin = line.find_first_not_of(kSeparators, end);
  }
  return words;
}

std::optional<double> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_whole_number(std::string_view text) {
  const std::optional<double> value = parse_number(text);
  if (!value || std::abs(*value) > 0x1p53 || *value != std::floor(*value)) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::string excerpt(std::string_view text) {
  size_t length = 120;
  if (text.size() <= length) return std::string(text);
  while (length > 0 && (text[length] & 0xc0) == 0x80) --length;
  return std::string(text.substr(0, length)) + "...";
}

}  // namespace octavo
