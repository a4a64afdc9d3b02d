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
  // Sets the range of the layer's quantizer. A channel is not wrong for being clipped to it.
  void set_range(double low, double high) { range_ = {low, high}; }

  // Both tensors are float32 of one shape. With `channels` = 1 they are taken as a whole.
  void add(const Tensor& actual, const Tensor& expected, int64_t axis, int64_t channels);

  // Returns 100 |actual - expected| / |expected|, after dividing out any equalization `scales`.
  double percent(const Floats& scales) const;

  // Returns the channels that are largely error, with far more of it than the median channel has.
  Ints wrong_channels() const;

  // Returns the least-squares f in actual = f * expected, if that explains most of the error.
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
