// Accumulates the error of a layer's output against the reference's, channel by channel.
#pragma once

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "base/shape.h"

namespace octavo {

class ChannelErrors {
 public:
  // Sets the range of the layer's quantizer. wrong_channels() ignores the error of clipping to it.
  void set_range(double low, double high) { range_ = {low, high}; }

  // Both tensors are float32 of one shape, with `channels` the size of `axis`, or 1 for no split.
  void add(const Tensor& actual, const Tensor& expected, int64_t axis, int64_t channels);

  // Returns 100 RMS(actual - expected) / RMS(expected). Unless `scales` is empty, each channel is
  // first divided by its entry: the factor by which equalization has rescaled it.
  double percent(const Floats& scales) const;

  // Returns the channels whose squared error is over 50 times the median channel's, over 20% of
  // their own signal power, and over 2% of the mean channel's. It needs four nonzero channels, and
  // no NaN.
  Ints wrong_channels() const;

  // Returns the least-squares f in actual = f * expected, if that explains over 70% of the squared
  // error.
  std::optional<double> factor() const;

 private:
  struct Sums {
    double signal = 0;
    double noise = 0;
    double in_range_noise = 0;  // The noise that is left if the expected values are clipped too.
    double product = 0;         // The sum of (actual - expected) * expected.
  };
  Sums total(const Floats& scales = {}) const;

  std::vector<Sums> channels_;
  std::pair<double, double> range_ = {-INFINITY, INFINITY};
};

}  // namespace octavo
