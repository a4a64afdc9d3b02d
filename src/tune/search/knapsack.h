// Mixed precision as a multiple-choice knapsack problem: choose one option for each layer, so as to
// minimize sum(cost) subject to sum(expected_mse) <= a limit. The layers' errors add up
// approximately, since they are nearly independent. The solution is greedy: it ranks each switch of
// one layer by the ratio of its changes in MSE and in cost.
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

// Lowers the expected MSE by `wanted`, or as far as it can. The switch that removes the most MSE
// per microsecond comes first.
NetworkOptions reduce_mse(NetworkOptions plan, double wanted);

// Lowers the cost, while the expected MSE grows by at most `slack`. The switch that saves the most
// time per added MSE comes first.
NetworkOptions reduce_cost(NetworkOptions plan, double slack);

}  // namespace octavo::tuning
