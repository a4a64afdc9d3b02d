// Interpolation filters. Each gives the weight of a sample at `distance` from the output position.
#pragma once

#include <algorithm>
#include <cmath>

namespace octavo::ops {

inline double linear_weight(double distance) { return std::max(1 - std::fabs(distance), 0.0); }

// Cubic convolution (Keys 1981). `a` is the filter's slope at distance 1.
inline double cubic_weight(double distance, double a) {
  const double x = std::fabs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace octavo::ops
