// The kDepth + 1 largest per-sample maxima of each channel of a tensor, on one side of 0, in fixed
// memory.
//
// Trimming leaves out each channel's most extreme samples, and then takes the widest channel. The
// "floor" is the result with kDepth samples left out. Leaving out fewer never gives a lower result,
// and adding samples can only raise the floor. So a recipe stores only the maxima above the floor,
// and the stored lists still merge exactly.
#pragma once

#include "base/shape.h"
#include "quant/calibration/histogram.h"

namespace octavo::quant {

class TopK {
 public:
  static constexpr size_t kDepth = 32;

  explicit TopK(size_t channels = 0) : largest_(channels), lowest_(channels) {}

  // Restores a list from the results of floor(), maxima() and peaks().
  TopK(float floor, const std::vector<Floats>& maxima, BinCounts peaks);

  // Adds one sample: for each channel, its largest magnitude on this side of 0.
  void add(std::span<const float> maxima);
  void merge(const TopK& other);

  int64_t samples() const;

  // Returns the maximum without each channel's `dropped` most extreme samples. If `dropped` exceeds
  // kDepth, it returns an upper bound: the floor, or if lower, the maximum without the `dropped`
  // samples that have the largest overall maxima.
  float trimmed(int64_t dropped) const;

  float floor() const { return trimmed(kDepth); }
  std::vector<Floats> maxima() const;                // Those above the floor, the largest first.
  const BinCounts& peaks() const { return peaks_; }  // A histogram of the samples' overall maxima.

 private:
  void insert(size_t channel, float maximum);

  std::vector<std::array<float, kDepth + 1>> largest_;  // For each channel, in falling order.
  Floats lowest_;  // A copy of the last of each list, so that most samples read no list.
  BinCounts peaks_;
};

}  // namespace octavo::quant
