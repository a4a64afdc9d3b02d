#pragma once

#include <vector>

#include "kernels/pack.h"
#include "runtime/cpu/conv/layer.h"

namespace octavo {

// Lays out a layer's weights a panel at a time, in the order in which runs of the input meet them.
// A run covers the input channels of `taps_per_run` taps, and is padded to whole lanes.
class PanelWriter {
 public:
  PanelWriter(const kernels::Kernels& kernels, const LayerWeights& weights,
              const LayerGeometry& geometry, int64_t taps_per_run);

  const kernels::PanelLayout& layout() const { return layout_; }  // Of one group.
  int64_t taps_per_run() const { return taps_per_run_; }
  int64_t run_lanes() const { return run_lanes_; }

  void write(int64_t group, int64_t panel, std::byte* to);

 private:
  template <class T>
  void interleave(const std::byte* rows, int64_t row_stride, int64_t panel, std::byte* to) const;

  const kernels::Kernels& kernels_;
  const LayerWeights& weights_;
  const LayerGeometry& g_;
  int64_t size_;  // Of a weight.
  int64_t taps_per_run_;
  int64_t run_lanes_;
  kernels::PanelLayout layout_;
  Ints order_;  // For each place in the lanes, the stored weight's index or else -1.
  std::vector<std::byte> transposed_;
};

}  // namespace octavo
