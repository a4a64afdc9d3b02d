// Counts how often two models make the same decision: a class, a set of classes, or a box.
#pragma once

#include <cstdint>
#include <map>

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

struct Agreement {
  int64_t decisions = 0;
  int64_t same = 0;

  double percent() const;

  // The share that differs. With `lower_bound`, the least share that so few decisions leave
  // plausible: Wilson's score interval at two standard deviations.
  double disagreement(bool lower_bound) const;
};

class ClassAgreement {
 public:
  // Position by position. If the lengths differ, no position agrees.
  void add(const Ints& classes, const Ints& reference);

  // Each stretch of `length` is a set, whose order does not count.
  void add_sets(const Ints& classes, const Ints& reference, int64_t length);

  const Agreement& counts() const { return counts_; }

  // The disagreement over that of guessing by the reference's class frequencies, which is about
  // 1 - Cohen's kappa. A map that is all background scores a half or more, however few the objects.
  double relative_disagreement(bool lower_bound) const;

 private:
  Agreement counts_;
  std::map<int64_t, int64_t> frequencies_;
};

// The index of the highest score along an axis, for each position on the others.
Ints argmax_along(const Tensor& scores, int64_t axis);

}  // namespace octavo
