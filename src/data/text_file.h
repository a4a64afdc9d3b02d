// Text as editors and spreadsheets save it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

using Strings = std::vector<std::string>;

// The file as UTF-8 with "\n" line ends. It may be UTF-8, UTF-16 or Latin-1, with or without a byte
// order mark, and have any line ends. Throws, with the path, if it is not text.
std::string read_text(const std::string& path);

struct Line {
  int64_t number = 0;
  std::string_view text;
};

// The lines that hold something, without white space at the start or separators at the end.
std::vector<Line> filled_lines(std::string_view text);

// The non-empty parts between spaces, tabs, commas and semicolons.
std::vector<std::string_view> split_words(std::string_view line);

// All of `text` but for white space must be the number. "7.0" and "7e0" are whole numbers.
std::optional<double> parse_number(std::string_view text);
std::optional<int64_t> parse_whole_number(std::string_view text);

// The start of a stranger's text, fit for a message.
std::string excerpt(std::string_view text);

}  // namespace octavo
