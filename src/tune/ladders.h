// Trading the layers' time against their noise, on estimates alone. The noises of separate
// roundings add up, near enough, and so do times: that makes it a knapsack.
#pragma once

#include <vector>

#include "quant/choices.h"

namespace octavo::tuning {

// One way to run a layer.
struct Rung {
  quant::LayerChoice choice;
  double harm = 0;      // The noise that it adds to the outputs.
  double cost = 0;      // In microseconds.
  double screened = 0;  // Its share of the noise with the weights apart, which a race can check.
};

struct Ladder {
  std::vector<Rung> rungs;  // The first is the one that the search started from.
  size_t at = 0;

  const Rung& current() const { return rungs[at]; }
};

using Ladders = std::vector<Ladder>;

double total_harm(const Ladders& ladders);
double total_cost(const Ladders& ladders);

// Does away with `wanted` harm, or with all that it can, by the most gain for each microsecond.
Ladders raised(Ladders ladders, double wanted);

// Saves what time it can for `slack` more harm.
Ladders lowered(Ladders ladders, double slack);

}  // namespace octavo::tuning
