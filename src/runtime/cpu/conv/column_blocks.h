#pragma once

#include "kernels/pack.h"

namespace octavo {

// Blocks of rows are best a multiple of this, the height of the kernels' usual tile.
inline constexpr int64_t kTileRows = 6;

// The size of equal pieces of at most `most`.
inline int64_t even_piece(int64_t total, int64_t most) {
  return ceil_div(total, ceil_div(total, most));
}

// Neighbouring panels, whose sums are finished together: that reads and writes whole cache lines.
struct Band {
  int64_t first_panel;
  int64_t end_panel;
  int64_t first_column;
  int64_t columns;
  int64_t row_bytes;  // Of its sums, padded to whole vectors.
};

class Bands {
 public:
  Bands(const kernels::Kernels& kernels, const kernels::PanelLayout& layout)
      : layout_(layout), panels_(kColumns / kernels.panel_columns) {}

  int64_t count() const { return ceil_div(layout_.panels(), panels_); }
  int64_t most_row_bytes() const { return (*this)[0].row_bytes; }

  Band operator[](int64_t band) const {
    const int64_t last = std::min((band + 1) * panels_, layout_.panels()) - 1;
    const int64_t before_last = layout_.first_column(last) - band * kColumns;
    return {band * panels_, last + 1, band * kColumns, before_last + layout_.columns(last),
            (before_last + layout_.padded_columns(last)) * kernels::kLaneBytes};
  }

 private:
  static constexpr int64_t kColumns = 64;

  kernels::PanelLayout layout_;
  int64_t panels_;
};

}  // namespace octavo
