// The command line's string helpers: fitting text to the terminal, and parsing and writing numbers.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/error.h"
#include "render/escaping.h"

namespace octavo::cli {

using Strings = std::vector<std::string>;

inline constexpr size_t kColumns = 80;  // The terminal's real width is never asked for.

// Throws the error for a wrong command line. The message should say what was found and what to do.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::kBadInput, fmt::vformat(format, fmt::make_format_args(args...)));
}

// Calls `body`, and puts "PLACE: " before the message of any Error that it throws.
template <class Body>
void with_error_prefix(std::string_view place, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", place, error.what()));
  }
}

// Quotes text as one word of bash or zsh, in which the shell expands nothing.
std::string shell_quoted(std::string_view text);

// Returns the number of characters, not bytes, in UTF-8 text that visible_text() has escaped.
size_t width_of(std::string_view text);

// Replaces the middle of a result of visible_text() by "..", if it is over `width` characters.
std::string shortened(std::string_view text, size_t width);

// Breaks visible_text(text) into lines of at most kColumns, each with its newline. The first line
// starts with `lead`, and the others with `indent` spaces.
std::string wrapped(std::string_view lead, std::string_view text, size_t indent = 0);

// Removes spaces and tabs from both ends.
std::string_view stripped(std::string_view text);

// Changes only ASCII letters.
std::string in_lower_case(std::string text);

// Returns the parts between commas, without the spaces around them.
Strings comma_separated(std::string_view text);
std::string joined(const Strings& parts, std::string_view separator = ", ");

// Returns "; did you mean 'x'?" if `word` looks like a misspelling of the name x, and else "".
std::string did_you_mean(std::string_view word, const Strings& names);

// These throw unless the whole of `text` is a number, or a list of them with commas. A real number
// must be finite in float32.
int64_t parse_integer(std::string_view text);
double parse_number(std::string_view text);
std::vector<float> parse_numbers(std::string_view text);

// "1 sample", "2 samples"
std::string counted(int64_t count, std::string_view noun);

// "11.7 MB"
std::string format_bytes(uint64_t bytes);

// Gives three decimals under 1, two under 100, and else one. It adds no unit.
std::string format_milliseconds(double milliseconds);

}  // namespace octavo::cli
