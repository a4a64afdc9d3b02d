// Successive halving (Karnin, Koren and Somekh 2013) finds the best of several changes, the arms,
// without running each on all the samples. All arms run on 16 samples. The half with the most gain
// per cost goes on to twice as many, and so on until at most two are left and have run on 32 or
// more, or the samples run out.
#pragma once

#include <vector>

#include "tune/search/search.h"

namespace octavo::tuning {

struct Arm {
  Choices choices;
  double cost = 1;  // Positive, in any unit.
};

struct ArmResult {
  Mean gain;            // The share of the base's squared output error that the arm removes.
  int64_t samples = 0;  // In the last round that the arm reached.
};

// Returns a result for each arm. All networks have their weights rounded to nearest.
std::vector<ArmResult> successive_halving(Search& search, const Choices& base,
                                          const std::vector<Arm>& arms);

}  // namespace octavo::tuning
