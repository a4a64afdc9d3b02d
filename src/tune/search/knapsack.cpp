#include "tune/search/knapsack.h"

#include <algorithm>
#include <optional>

#include "base/function_ref.h"

namespace octavo::tuning {
namespace {

constexpr double kTiny = 1e-30;

// Takes the step with the most merit, if any has some, and returns how much harm it adds.
std::optional<double> take_best_step(NetworkOptions& ladders,
                                     FunctionRef<double(double harm, double cost)> merit) {
  LayerOptions* best = nullptr;
  size_t best_rung = 0;
  double most = 0;
  for (LayerOptions& ladder : ladders) {
    for (size_t i = 0; i < ladder.rungs.size(); ++i) {
      const double own = merit(ladder.rungs[i].harm - ladder.current().harm,
                               ladder.rungs[i].cost - ladder.current().cost);
      if (own <= most) continue;
      best = &ladder;
      best_rung = i;
      most = own;
    }
  }
  if (best == nullptr) return std::nullopt;
  const double before = best->current().harm;
  best->at = best_rung;
  return best->current().harm - before;
}

}  // namespace

double total_harm(const NetworkOptions& ladders) {
  double total = 0;
  for (const LayerOptions& ladder : ladders) total += ladder.current().harm;
  return total;
}

double total_cost(const NetworkOptions& ladders) {
  double total = 0;
  for (const LayerOptions& ladder : ladders) total += ladder.current().cost;
  return total;
}

NetworkOptions raised(NetworkOptions ladders, double wanted) {
  while (wanted > 0) {
    // Gain beyond what is wanted is worth nothing, so the last step is the cheapest that will do.
    const auto harm_added = take_best_step(ladders, [&](double harm, double cost) {
      return std::min(-harm, wanted) / std::max(cost, kTiny);
    });
    if (!harm_added) break;
    wanted += *harm_added;
  }
  return ladders;
}

NetworkOptions lowered(NetworkOptions ladders, double slack) {
  const auto merit = [&](double harm, double cost) {
    return harm > std::max(slack, 0.0) ? 0 : -cost / std::max(harm, kTiny);
  };
  while (const auto harm_added = take_best_step(ladders, merit)) slack -= *harm_added;
  return ladders;
}

}  // namespace octavo::tuning
