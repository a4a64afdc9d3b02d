// Trading the layers' time against their noise, on estimates alone. The noises of separate
// roundings add up, near enough, and so do times: that makes it a knapsack.
#pragma once

#include <vector>

#include "quant/recipe/choices.h"

namespace octavo::tuning {

// One way to run a layer.
struct LayerOption {
  quant::LayerChoice choice;
  double harm = 0;      // The noise that it adds to the outputs.
  double cost = 0;      // In microseconds.
  double screened = 0;  // Its share of the noise with the weights apart, which a race can check.
};

struct LayerOptions {
  std::vector<LayerOption> rungs;  // The first is the one that the search started from.
  size_t at = 0;

  const LayerOption& current() const { return rungs[at]; }
};

using NetworkOptions = std::vector<LayerOptions>;

double total_harm(const NetworkOptions& ladders);
double total_cost(const NetworkOptions& ladders);

// Does away with `wanted` harm, or with all that it can, by the most gain for each microsecond.
NetworkOptions raised(NetworkOptions ladders, double wanted);

// Saves what time it can for `slack` more harm.
NetworkOptions lowered(NetworkOptions ladders, double slack);

}  // namespace octavo::tuning
