// Reading text as editors and spreadsheets save it, and splitting it into lines, words and numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

using Strings = std::vector<std::string>;

// Returns the file as UTF-8 with "\n" line ends. It may be UTF-8, UTF-16 or Windows-1252, with or
// without a byte order mark, and have any line ends. Throws, with the path, if it is not text.
std::string read_text(const std::string& path);

struct Line {
  int64_t number = 0;  // From 1, counting blank lines too.
  std::string_view text;
};

// Returns the lines, without leading spaces or trailing separators (see split_words()). A line of
// only separators and double quotes counts as blank, and is left out.
std::vector<Line> nonblank_lines(std::string_view text);

// The non-empty parts between spaces, tabs, commas and semicolons.
std::vector<std::string_view> split_words(std::string_view line);

// Both return nothing unless `text` is exactly one number, apart from surrounding white space.
// "7.0" and "7e0" count as whole numbers.
std::optional<double> parse_number(std::string_view text);
std::optional<int64_t> parse_whole_number(std::string_view text);

// Shortens text from an input file to a length that suits a message.
std::string excerpt(std::string_view text);

}  // namespace octavo
