#include "cli/terminal/table.h"

#include <algorithm>
#include <numeric>

namespace octavo::cli {
namespace {

constexpr size_t kGutter = 2;

}  // namespace

void Table::add(Strings cells, std::optional<Tone> tone) {
  cells.resize(alignments_.size());
  for (auto& cell : cells) cell = visible_text(cell);
  rows_.push_back(std::move(cells));
  tones_.push_back(tone);
}

std::vector<size_t> Table::widths() const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(width_of(row[i]), widths[i], kColumns);
    }
  }
  while (std::accumulate(widths.begin(), widths.end(), kGutter * widths.size()) > kColumns) {
    --*std::ranges::max_element(widths);
  }
  return widths;
}

std::string Table::to_string() const {
  const std::vector<size_t> column_widths = widths();
  std::string text;
  for (size_t r = 0; r < rows_.size(); ++r) {
    const Strings& row = rows_[r];
    const std::optional<Tone>& tone = tones_[r];
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      std::string cell = shortened(row[i], column_widths[i]);
      const std::string padding(column_widths[i] - width_of(cell), ' ');
      if (tone && i + 1 == row.size()) cell = styled(cell, *tone);
      line.append(kGutter, ' ').append(alignments_[i] == '>' ? padding + cell : cell + padding);
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace octavo::cli
