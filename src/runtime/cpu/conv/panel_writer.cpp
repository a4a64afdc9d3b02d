#include "runtime/cpu/conv/panel_writer.h"

#include <algorithm>
#include <array>

namespace octavo {

using kernels::kLaneBytes;

PanelWriter::PanelWriter(const kernels::Kernels& kernels, const LayerWeights& weights,
                         const LayerGeometry& geometry, int64_t taps_per_run)
    : kernels_(kernels),
      weights_(weights),
      g_(geometry),
      size_(static_cast<int64_t>(size_of(weights.values.dtype()))),
      taps_per_run_(taps_per_run),
      run_lanes_(ceil_div(taps_per_run * g_.inputs * size_, kLaneBytes)),
      layout_(kernels, g_.taps() / taps_per_run * run_lanes_, g_.outputs),
      order_(layout_.depth() * kLaneBytes / size_, -1) {
  for (int64_t tap = 0; tap < g_.taps(); ++tap) {
    const int64_t first =
        tap / taps_per_run * run_lanes_ * kLaneBytes / size_ + tap % taps_per_run * g_.inputs;
    for (int64_t input = 0; input < g_.inputs; ++input)
      order_[first + input] = input * g_.taps() + tap;
  }
}

// `rows` has a row for each stored weight, across the panel's columns.
template <class T>
void PanelWriter::interleave(const std::byte* rows, int64_t row_stride, int64_t panel,
                             std::byte* to) const {
  constexpr size_t kPerLane = kLaneBytes / sizeof(T);
  static constexpr std::array<T, 4 * kernels::kMaxLanes> kZeros{};
  const size_t columns = layout_.columns(panel);
  const size_t padded = layout_.padded_columns(panel);
  T* __restrict lanes = reinterpret_cast<T*>(to);
  for (size_t at = 0; at < order_.size(); at += kPerLane, lanes += padded * kPerLane) {
    std::array<const T*, kPerLane> from;
    for (size_t i = 0; i < kPerLane; ++i) {
      const int64_t row = order_[at + i];
      from[i] = row < 0 ? kZeros.data() : reinterpret_cast<const T*>(rows + row * row_stride);
    }
    for (size_t c = 0; c < columns; ++c) {
      for (size_t i = 0; i < kPerLane; ++i) lanes[c * kPerLane + i] = from[i][c];
    }
    std::fill(lanes + columns * kPerLane, lanes + padded * kPerLane, T{});
  }
}

void PanelWriter::write(int64_t group, int64_t panel, std::byte* to) {
  const int64_t first = group * g_.outputs + layout_.first_column(panel);
  const int64_t columns = layout_.columns(panel);
  const int64_t column_bytes = weights_.output_stride * size_;
  const std::byte* rows = weights_.values.bytes() + first * column_bytes;
  if (g_.taps() == 1 && weights_.input_stride == 1 && column_bytes == run_lanes_ * kLaneBytes) {
    kernels::pack_panels(kernels_, {kernels_, run_lanes_, columns},
                         {rows, kLaneBytes, column_bytes}, to);
    return;
  }
  int64_t row_stride = weights_.input_stride * size_;
  if (weights_.output_stride > 1) {
    row_stride = columns * size_;
    transposed_.resize(weights_.output_stride * row_stride);
    kernels_.transpose({size_, rows, column_bytes, transposed_.data(), row_stride, columns,
                        weights_.output_stride});
    rows = transposed_.data();
  }
  if (size_ == 1) return interleave<int8_t>(rows, row_stride, panel, to);
  size_ == 2 ? interleave<int16_t>(rows, row_stride, panel, to)
             : interleave<float>(rows, row_stride, panel, to);
}

}  // namespace octavo
