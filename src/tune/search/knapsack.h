// Mixed precision as a multiple-choice knapsack problem: choose one option for each layer, so as to
// minimize sum(cost) subject to sum(expected_mse) <= a limit. Both sums hold approximately, since
// rounding errors are nearly independent. It is solved greedily, by the ratio of the two changes.
#pragma once

#include <vector>

#include "quant/recipe/choices.h"

namespace octavo::tuning {

// One way to run a layer: a precision, or an int16 accumulation depth for its weights.
struct LayerOption {
  quant::LayerChoice choice;
  double expected_mse = 0;  // What it adds to the outputs' noise (Evaluator::noise).
  double cost = 0;          // In microseconds.
  double sensitivity = 0;   // Its share of the noise when all weights are rounded to nearest.
};

struct LayerOptions {
  std::vector<LayerOption> options;  // The first is the one that the search started from.
  size_t chosen = 0;

  const LayerOption& current() const { return options[chosen]; }
};

using NetworkOptions = std::vector<LayerOptions>;

// Returns the sum of one field over the chosen options.
double total_of(const NetworkOptions& plan, double LayerOption::*field);

// Lowers the expected MSE by `wanted`, or as far as it can, taking the most per microsecond first.
NetworkOptions reduce_mse(NetworkOptions plan, double wanted);

// Saves time, the most per added MSE first, while the expected MSE grows by at most `slack`.
NetworkOptions reduce_cost(NetworkOptions plan, double slack);

}  // namespace octavo::tuning
