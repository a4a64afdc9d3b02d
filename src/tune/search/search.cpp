#include "tune/search/search.h"

#include <utility>

#include "base/stopwatch.h"

namespace octavo::tuning {

Scores Search::measure(const Candidate& draft, double more) {
  constexpr double kWeightOfLast = 0.3;
  expected_ = more + 1;
  const Stopwatch watch;
  Scores reading = evaluator_.measure(draft.choices, draft.weights);
  seconds_each_ += (measured_ == 0 ? 1 : kWeightOfLast) * (watch.seconds() - seconds_each_);
  expected_ = more;
  ++measured_;
  ++candidates_;
  if (!points_.empty()) on_change();
  return reading;
}

void Search::record(std::string label, const Candidate& draft, Scores reading, bool is_best) {
  points_.push_back({std::move(label), std::move(reading), evaluator_.latency_ms(draft.choices)});
  if (is_best || points_.size() == 1) {
    best_ = draft;
    chosen_ = points_.size() - 1;
  }
  on_change();
}

bool Search::improves(const Scores& reading, double margin) const {
  const auto rank = [&](const Scores& found) {
    size_t met = 0;
    while (met < goals_.size() && goals_[met].met(found[met], margin)) ++met;
    const size_t deciding = met % goals_.size();
    return std::pair(met, -goals_[deciding].shortfall(found[deciding], margin));
  };
  return points_.empty() || rank(reading) > rank(best_reading());
}

}  // namespace octavo::tuning
