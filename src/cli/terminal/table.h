#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/terminal/console.h"
#include "cli/terminal/text.h"

namespace octavo::cli {

// Aligned columns that fit the terminal: the widest cells lose their middles where they must.
class Table {
 public:
  // A character for each column: '<' aligns it to the left, '>' to the right.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  // Cells may hold any text. Those that are missing at the end are blank. A tone colours the last.
  void add(Strings cells, std::optional<Tone> tone = {});

  std::string to_string() const;

 private:
  std::vector<size_t> widths() const;

  std::string alignments_;
  std::vector<Strings> rows_;
  std::vector<std::optional<Tone>> tones_;
};

}  // namespace octavo::cli
