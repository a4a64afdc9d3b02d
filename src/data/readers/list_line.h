// Splits one line of a list file into a path and other fields. The separators tab, ';', ',', '|'
// and space are tried in that order, and the path is the leftmost, longest run of fields that names
// an existing file. With spaces as separators, at most one field may precede it. A quoted field is
// never split. The text alone cannot decide, because paths need no quotes and a label may come
// first: "3 cats.jpg" is a path, or a label and a path.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

struct ListLine {
  std::string path;  // Joined to the root, so that it can be opened.
  char separator = ' ';
  std::vector<std::string> fields;  // Without quotes. The path is one of them.
  size_t path_field = 0;
};

// Returns nothing if no part of the line names a file in `root`.
std::optional<ListLine> parse_list_line(std::string_view line, const std::string& root);

// Splits a line of CSV and removes its quotes. A `separator` of ' ' means any run of white space.
std::vector<std::string> split_fields(std::string_view line, char separator);

}  // namespace octavo
