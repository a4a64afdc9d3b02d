// Finding the best of several changes without running each on all the samples.
#pragma once

#include <vector>

#include "tune/search/search.h"

namespace octavo::tuning {

struct Arm {
  Choices choices;
  double cost = 1;  // Positive.
};

struct Placing {
  Mean gain;  // The share of the base's noise that the entrant does away with.
  int64_t samples = 0;
};

// All run on a few samples, with their weights apart. Then the half with the most gain for its cost
// goes on to twice as many, and so on down to a final of two. The result is in the order of the
// entrants.
std::vector<Placing> race(Search& search, const Choices& base, const std::vector<Arm>& entrants);

}  // namespace octavo::tuning
