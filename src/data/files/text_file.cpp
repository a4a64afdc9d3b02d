#include "data/files/text_file.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cmath>

#include "base/decode_number.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/limits.h"
#include "base/text.h"

namespace octavo {
namespace {

constexpr std::string_view kSeparators = " \t,;";
constexpr std::string_view kNotText =
    "this is not a text file, nor an array or image of a known format";

// Returns `bytes` as UTF-8, or nothing if they are not valid in `encoding`.
std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding) {
  const iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    unsupported("this system's iconv cannot decode {}; save the file as UTF-8", encoding);
  const std::unique_ptr<void, decltype(&::iconv_close)> closer(converter, ::iconv_close);
  std::string text;
  char* in = const_cast<char*>(bytes.data());
  for (size_t in_left = bytes.size(); in_left > 0;) {
    std::array<char, 1 << 16> chunk;
    char* out = chunk.data();
    size_t out_left = chunk.size();
    if (::iconv(converter, &in, &in_left, &out, &out_left) == SIZE_MAX && errno != E2BIG)
      return std::nullopt;
    text.append(chunk.data(), out);
  }
  return text;
}

// A byte order mark states the encoding. Without one, UTF-16 shows by the zero byte of its first
// character, and what is not UTF-8 is Windows-1252, which has all of Latin-1's letters.
std::string decode_text(std::string_view bytes) {
  const char* stated = bytes.starts_with("\xef\xbb\xbf")                          ? "UTF-8"
                       : bytes.starts_with("\xfe\xff") || bytes.starts_with('\0') ? "UTF-16BE"
                       : bytes.starts_with("\xff\xfe") || bytes.substr(0, 2).ends_with('\0')
                           ? "UTF-16LE"
                           : nullptr;
  std::optional<std::string> text = to_utf8(bytes, stated != nullptr ? stated : "UTF-8");
  if (!text && stated == nullptr) text = to_utf8(bytes, "CP1252");
  if (!text) fail("{}; if it is text, save it as UTF-8", kNotText);
  return std::move(*text);
}

}  // namespace

std::string read_text(const std::string& path) {
  const MappedFile file(path);
  limits::kTextBytes.check(file.size(), path, "check the path, or split the file");
  const std::string raw = at_place(path, [&] { return decode_text(file.text()); });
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
    if (static_cast<uint8_t>(rest[0]) < '\t') fail("{}: {}; check the path", path, kNotText);
    text += rest[0] == '\r' ? '\n' : rest[0];
    rest.remove_prefix(1);
  }
  return text;
}

std::vector<Line> nonblank_lines(std::string_view text) {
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
  return decode_signed_number<double>(trim(text));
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
