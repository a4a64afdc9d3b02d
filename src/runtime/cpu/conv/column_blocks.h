// Cuts a GEMM's columns (output channels) into blocks of `nc`, which is as many whole panels as fit
// in 64 columns. A panel is the `nr` columns that the GEMM kernel computes at once. The epilogue
// takes a block at a time, so that it reads and writes whole cache lines of uint8.
#pragma once

#include "kernels/gemm/gemm_kernel.h"

namespace octavo {

struct ColumnBlock {
  int64_t first_panel;
  int64_t end_panel;
  int64_t first_column;
  int64_t columns;
  int64_t row_bytes;  // The size of one row of its accumulators, with the last panel's padding.
};

class ColumnBlocks {
 public:
  explicit ColumnBlocks(const kernels::GemmKernel& gemm) : gemm_(gemm), panels_(64 / gemm.nr) {}

  int64_t nc() const { return panels_ * gemm_.nr; }
  int64_t count() const { return ceil_div(gemm_.panels(), panels_); }
  int64_t max_row_bytes() const { return (*this)[0].row_bytes; }

  ColumnBlock operator[](int64_t block) const {
    const int64_t last = std::min((block + 1) * panels_, gemm_.panels()) - 1;
    const int64_t before_last = last * gemm_.nr - block * nc();
    return {block * panels_, last + 1, block * nc(), before_last + gemm_.columns(last),
            (before_last + gemm_.padded_columns(last)) * kernels::kAccumulatorBytes};
  }

 private:
  const kernels::GemmKernel& gemm_;
  int64_t panels_;
};

}  // namespace octavo
