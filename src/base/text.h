// Small helpers for messages and for parsing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace octavo {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Keeps empty parts. The views point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

// Removes ASCII white space from both ends.
std::string_view trim(std::string_view text);

// Changes only ASCII letters.
std::string lower_case(std::string_view text);

// Returns "; did you mean 'x'?" if `word` is within a small edit distance of candidate x, else "".
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace octavo
