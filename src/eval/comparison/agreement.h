// Counts how often two models make the same decision: a class, a member of a set, or a box.
#pragma once

#include <cstdint>
#include <map>

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

// The Wilson score interval (Wilson 1927) of a proportion p in n trials, at z standard deviations:
//   (p + z²/2n ± sqrt(z²/n p (1 - p) + z⁴/4n²)) / (1 + z²/n) = (centre ± half_width) / divisor
struct WilsonInterval {
  double centre;
  double half_width;
  double divisor;
};
WilsonInterval wilson_interval(double p, int64_t n, double z);

struct Agreement {
  int64_t decisions = 0;
  int64_t same = 0;

  double percent() const;

  // Returns the share of decisions that differ. With `lower_bound`, it returns a lower confidence
  // bound of that share: the low end of the Wilson interval at z = 2.
  double disagreement(bool lower_bound) const;
};

class ClassAgreement {
 public:
  // Compares position by position. If the lengths differ, no position agrees.
  void add(const Ints& classes, const Ints& reference);

  // Compares each run of `length` classes as a set, whose order does not count. Each class of the
  // reference is one decision, so two sets of five that share four agree by 80%.
  void add_sets(const Ints& classes, const Ints& reference, int64_t length);

  const Agreement& counts() const { return counts_; }

  // Returns the disagreement divided by that of guessing by the reference's class frequencies:
  // about 1 - Cohen's kappa, so a segmentation that loses a rare class scores badly. The divisor is
  // at least 0.1% and at least 10 decisions' share. After add_sets() alone, the divisor is 1.
  double relative_disagreement(bool lower_bound) const;

 private:
  Agreement counts_;
  std::map<int64_t, int64_t> frequencies_;
};

// Returns the index of the highest score along an axis, for each position on the other axes.
Ints argmax_along(const Tensor& scores, int64_t axis);

}  // namespace octavo
