// Text for the terminal, and the reading of numbers that people type.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/error.h"

namespace octavo::cli {

using Strings = std::vector<std::string>;

inline constexpr size_t kColumns = 80;

// The command line is wrong. Say what was found and what to do.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::kBadInput, fmt::vformat(format, fmt::make_format_args(args...)));
}

// Writes control characters, direction overrides and broken UTF-8 as \xNN.
std::string printable(std::string_view text);

// As one word of bash or zsh, which runs nothing.
std::string shell_quoted(std::string_view text);

// The number of characters in printable text.
size_t width_of(std::string_view text);

// Printable text with its middle left out, if it is wider than `width`.
std::string shortened(std::string_view text, size_t width);

// `lead` and `text` as printable lines of at most kColumns, each with its newline. Later lines are
// indented by `indent`.
std::string wrapped(std::string_view lead, std::string_view text, size_t indent = 0);

// Without spaces and tabs at either end.
std::string_view stripped(std::string_view text);

// ASCII letters only.
std::string in_lower_case(std::string text);

// The parts between commas, without the spaces around them.
Strings comma_separated(std::string_view text);
std::string joined(const Strings& parts, std::string_view separator = ", ");

// "; did you mean 'x'?" for the name that is a slip or two away from `word`, or else nothing.
std::string did_you_mean(std::string_view word, const Strings& names);

// These take the whole of `text`, or throw.
int64_t parse_integer(std::string_view text);
double parse_number(std::string_view text);
std::vector<float> parse_numbers(std::string_view text);

// "1 sample", "2 samples"
std::string counted(int64_t count, std::string_view noun);

// "11.7 MB"
std::string format_bytes(uint64_t bytes);

// With three or four significant digits, and no unit.
std::string format_milliseconds(double milliseconds);

}  // namespace octavo::cli
