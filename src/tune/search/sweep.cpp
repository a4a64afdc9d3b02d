#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tune/search/classic.h"

namespace octavo::tuning {
namespace {

Candidate trimmed(const SearchSpace& space, const quant::Statistics& statistics, double threshold) {
  Candidate draft{space.start, space.weights};
  for (size_t group = 0; group < space.groups.size(); ++group) {
    const quant::Range range =
        statistics.trimmed(group_with(statistics, space.groups[group].front()), threshold);
    space.set_range(draft.choices, group, range.low, range.high);
    draft.range_reasons[group] = fmt::format("the threshold {:g}% scored best", threshold);
  }
  return draft;
}

void return_layers(Search& search) {
  const SearchSpace& space = search.space();
  Candidate draft = search.best();
  draft.weights = Weights::kRefitted;
  const std::vector<LocalError> errors =
      search.evaluator().local_errors({draft.choices}, search.evaluator().samples())[0];
  Ints order = iota(std::ssize(errors));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return errors[i].nrmsd; });
  auto left = static_cast<double>(order.size());
  for (const int64_t i : order) {
    const std::string& name = space.layers[i].name;
    quant::LayerChoice& choice = draft.choices.layers.at(name);
    choice.precision = quant::Precision::kFloat32;
    draft.layer_reasons[i] = fmt::format("its NRMSD is {:.3g}%", 100 * errors[i].nrmsd);
    choice.reason = "tuned: " + draft.layer_reasons[i];
    const Scores reading = search.measure(draft, --left / 2);
    search.record(name + " in float too", draft, reading, search.improves(reading));
    if (all_met(search.goals(), reading)) return;
  }
}

}  // namespace

void sweep_search(Search& search, const quant::Statistics& statistics,
                  const SweepOptions& options) {
  constexpr double kRounding = 1e-9;
  const auto last = static_cast<int64_t>((100 - options.boundary) / options.step + kRounding);
  for (int64_t i = 0; i <= last; ++i) {
    const double threshold = 100 - static_cast<double>(i) * options.step;
    const Candidate draft = trimmed(search.space(), statistics, threshold);
    const Scores reading = search.measure(draft, static_cast<double>(last - i));
    search.record(fmt::format("threshold {:g}%", threshold), draft, reading,
                  search.improves(reading));
  }
  if (!all_met(search.goals(), search.best_reading())) return_layers(search);
}

}  // namespace octavo::tuning
