#include "tune/search/knapsack.h"

#include <algorithm>
#include <optional>

#include "base/function_ref.h"

namespace octavo::tuning {
namespace {

constexpr double kTiny = 1e-30;

// Switches the layer whose switch has the highest positive merit, and returns the MSE that it adds.
std::optional<double> switch_best_layer(NetworkOptions& plan,
                                        FunctionRef<double(double mse, double cost)> merit) {
  LayerOptions* best = nullptr;
  size_t best_option = 0;
  double max_merit = 0;
  for (LayerOptions& layer : plan) {
    for (size_t i = 0; i < layer.options.size(); ++i) {
      const double own = merit(layer.options[i].expected_mse - layer.current().expected_mse,
                               layer.options[i].cost - layer.current().cost);
      if (own <= max_merit) continue;
      best = &layer;
      best_option = i;
      max_merit = own;
    }
  }
  if (best == nullptr) return std::nullopt;
  const double before = best->current().expected_mse;
  best->chosen = best_option;
  return best->current().expected_mse - before;
}

}  // namespace

double total_of(const NetworkOptions& plan, double LayerOption::*field) {
  double total = 0;
  for (const LayerOptions& layer : plan) total += layer.current().*field;
  return total;
}

NetworkOptions reduce_mse(NetworkOptions plan, double wanted) {
  while (wanted > 0) {
    // A reduction beyond `wanted` does not count, so the last switch is the cheapest that suffices.
    const auto mse_added = switch_best_layer(plan, [&](double mse, double cost) {
      return std::min(-mse, wanted) / std::max(cost, kTiny);
    });
    if (!mse_added) break;
    wanted += *mse_added;
  }
  return plan;
}

NetworkOptions reduce_cost(NetworkOptions plan, double slack) {
  const auto merit = [&](double mse, double cost) {
    return mse > std::max(slack, 0.0) ? 0 : -cost / std::max(mse, kTiny);
  };
  while (const auto mse_added = switch_best_layer(plan, merit)) slack -= *mse_added;
  return plan;
}

}  // namespace octavo::tuning
