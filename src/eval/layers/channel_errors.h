#pragma once

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "base/shape.h"

namespace octavo {

// The distance of a layer's output from the reference's, channel by channel, over any samples.
class ChannelErrors {
 public:
  // What the layer can represent. A channel is not wrong for being clipped to that.
  void set_range(double low, double high) { range_ = {low, high}; }

  // Both are float32 of one shape, with `channels` along `axis`; or 1 to take them as a whole.
  void add(const Tensor& actual, const Tensor& expected, int64_t axis, int64_t channels);

  // The relative error in percent, after dividing each channel by its gain, if there are any.
  double percent(const Floats& gains) const;

  // Those that are mostly error, and have far more of it than rounding gives the others.
  Ints wrong_channels() const;

  // The factor between the two, if without it little of the error would be left.
  std::optional<double> factor() const;

 private:
  struct Sums {
    double signal = 0;
    double noise = 0;
    double unforced = 0;  // The noise that is left if the expected values are clipped too.
    double product = 0;   // Of the difference and the expected value.
  };
  Sums total(const Floats& gains = {}) const;

  std::vector<Sums> channels_;
  std::pair<double, double> range_ = {-INFINITY, INFINITY};
};

}  // namespace octavo
