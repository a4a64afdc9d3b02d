#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tune/search/baselines.h"

namespace octavo::tuning {
namespace {

Candidate trimmed(const SearchSpace& space, const quant::Statistics& statistics, double threshold) {
  Candidate candidate{space.start, space.weights};
  for (size_t group = 0; group < space.groups.size(); ++group) {
    const quant::Range range =
        statistics.trimmed(group_with(statistics, space.groups[group].front()), threshold);
    space.set_range(candidate.choices, group, range.low, range.high);
    candidate.range_reasons[group] = fmt::format("the threshold {:g}% scored best", threshold);
  }
  return candidate;
}

void return_layers(Search& search) {
  const SearchSpace& space = search.space();
  Candidate candidate = search.best();
  candidate.weights = Weights::kRefitted;
  const std::vector<LocalError> errors =
      search.evaluator().local_errors({candidate.choices}, search.evaluator().samples())[0];
  Ints order = iota(std::ssize(errors));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return errors[i].nrmsd; });
  auto left = static_cast<double>(order.size());
  for (const int64_t i : order) {
    const std::string& name = space.layers[i].name;
    quant::LayerChoice& choice = candidate.choices.layers.at(name);
    choice.precision = quant::Precision::kFloat32;
    candidate.layer_reasons[i] = fmt::format("its NRMSD is {:.3g}%", 100 * errors[i].nrmsd);
    choice.reason = "tuned: " + candidate.layer_reasons[i];
    const Scores scores = search.measure(candidate, --left / 2);
    search.record(name + " in float too", candidate, scores, search.improves(scores));
    if (all_met(search.goals(), scores)) return;
  }
}

}  // namespace

void sweep_search(Search& search, const quant::Statistics& statistics,
                  const SweepOptions& options) {
  constexpr double kRounding = 1e-9;
  const auto last = static_cast<int64_t>((100 - options.boundary) / options.step + kRounding);
  for (int64_t i = 0; i <= last; ++i) {
    const double threshold = 100 - static_cast<double>(i) * options.step;
    const Candidate candidate = trimmed(search.space(), statistics, threshold);
    const Scores scores = search.measure(candidate, static_cast<double>(last - i));
    search.record(fmt::format("threshold {:g}%", threshold), candidate, scores,
                  search.improves(scores));
  }
  if (!all_met(search.goals(), search.best_scores())) return_layers(search);
}

}  // namespace octavo::tuning
