// The statistics that calibration collects on a float network's tensors. Their size is bounded, and
// those of the parts of a dataset merge into exactly those of the whole, in any order.
#pragma once

#include "quant/calibration/histogram.h"
#include "quant/calibration/top_k.h"
#include "quant/qdq/schemes.h"

namespace octavo::quant {

struct TensorStatistics {
  Histogram histogram;
  Floats channel_lows;  // The extremes of each channel, widened to hold 0.
  Floats channel_highs;
  TopK below;  // Each channel's lowest per-sample minima, as magnitudes.
  TopK above;  // Each channel's highest per-sample maxima.

  TensorStatistics() = default;
  explicit TensorStatistics(int64_t channels)
      : channel_lows(channels), channel_highs(channels), below(channels), above(channels) {}

  // Adds one sample, which has its channels last. The arguments are those of Histogram::add().
  void add(const kernels::Kernels& kernels, std::span<const float> values,
           kernels::Extremes extremes);

  // Throws unless both have the same number of channels.
  void merge(const TensorStatistics& other);

  // Each end of each channel keeps the least extreme `threshold` percent of the samples, rounded
  // down, and at least one. The result covers all the channels, and 0. It may be wider than that if
  // more than TopK::kDepth samples are dropped.
  Range trimmed(double threshold) const;
};

struct Statistics {
  int64_t samples = 0;

  // The tensors that share each range, in the graph's order.
  std::vector<Strings> groups;

  // The statistics of the tensors whose values count towards their group's range.
  std::map<std::string, TensorStatistics> tensors;

  // Throws unless the tensors and groups are the same.
  void merge(const Statistics& other);

  // These combine the tensors of one group.
  Histogram histogram(const Strings& group) const;
  Range trimmed(const Strings& group, double threshold) const;
};

}  // namespace octavo::quant
