// Fitting panels of s8 weights to Dot::kBytesHeadroom. Nothing here trusts a flag in a file: the
// bounds of pack.h are proved on the weights, and the few that break them go to a second pass.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/kernels.h"

namespace octavo::kernels {

// A panel as gemm() takes it with Dot::kBytes, whose runs all have `run_lanes`.
struct BytePanel {
  int8_t* weights;
  int64_t depth;
  int64_t columns;
  int64_t run_lanes;
};

// The weights that a panel has no headroom for, as sparse() takes them.
struct Excess {
  std::vector<SparseTerm> terms;
  std::vector<int32_t> starts;
};

// The lanes that a run takes in a panel, with those of its offsets.
int64_t lanes_with_offsets(int64_t run_lanes, int64_t span);

// Takes weights out of the panel until it has headroom for the span, and copies it with the offsets
// that gemm() then needs. Those end up in the sums, so each column's are subtracted from
// initial[column].
Excess fit_panel(const BytePanel& panel, int64_t span, std::byte* to, uint32_t* initial);

// The time that one of a layer's `panels` would take with this span, in relation to kWordsCost for
// Dot::kWords.
double headroom_cost(const BytePanel& panel, int64_t span, int64_t panels, bool one_row);
inline constexpr double kWordsCost = 16.5;

}  // namespace octavo::kernels
