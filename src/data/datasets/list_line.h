// Taking one line of a list file apart. Separators and quoting vary, and paths may hold any
// separator, so a line is cut in the way that makes part of it name a file that exists.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

struct ListLine {
  std::string path;  // As it can be opened.
  char separator = ' ';
  std::vector<std::string> fields;  // Without quotes. The path is one of them.
  size_t path_field = 0;
};

// Nothing if no part of the line names a file in `root`.
std::optional<ListLine> parse_list_line(std::string_view line, const std::string& root);

// A `separator` of ' ' stands for any run of white space.
std::vector<std::string> split_fields(std::string_view line, char separator);

}  // namespace octavo
