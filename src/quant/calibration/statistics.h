// What calibration learns of a float network. It does not grow with the samples, and the statistics
// of parts of a dataset merge into exactly those of the whole, in any order.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "quant/calibration/histogram.h"
#include "quant/calibration/top_k.h"
#include "quant/qdq/schemes.h"

namespace octavo::quant {

struct TensorStatistics {
  Histogram histogram;
  Floats channel_lows;  // The extremes of each channel, widened to hold 0.
  Floats channel_highs;
  TopK below;
  TopK above;

  TensorStatistics() = default;
  explicit TensorStatistics(int64_t channels)
      : channel_lows(channels), channel_highs(channels), below(channels), above(channels) {}

  // One sample, with its channels last, and as for Histogram::add().
  void add(const kernels::Kernels& kernels, std::span<const float> values,
           kernels::Extremes extremes);

  // Throws unless the channels are as many.
  void merge(const TensorStatistics& other);

  // Each end of each channel keeps `threshold` percent of the samples, rounded down, and at least
  // one. The result spans all the channels, and 0.
  Range trimmed(double threshold) const;
};

struct Statistics {
  int64_t samples = 0;

  // The tensors that share each range, in the graph's order.
  std::vector<Strings> groups;

  // Those of them whose values count towards the range.
  std::map<std::string, TensorStatistics> tensors;

  // Throws unless the tensors and groups are the same.
  void merge(const Statistics& other);

  // Over the tensors of one group.
  Histogram histogram(const Strings& group) const;
  Range trimmed(const Strings& group, double threshold) const;
};

}  // namespace octavo::quant
