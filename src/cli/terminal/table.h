// Formats a table for the terminal.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/terminal/console.h"
#include "cli/terminal/text.h"

namespace octavo::cli {

// If the columns need over 80 characters, the widest cells are shortened in the middle.
class Table {
 public:
  // A character for each column: '<' aligns it to the left, '>' to the right.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  // Adds a row of any text. Cells that are missing at the end are blank. `tone` colours the last
  // column.
  void add(Strings cells, std::optional<Tone> tone = {});

  std::string to_string() const;

 private:
  std::vector<size_t> widths() const;

  std::string alignments_;
  std::vector<Strings> rows_;
  std::vector<std::optional<Tone>> tones_;
};

}  // namespace octavo::cli
