#include "tune/search/search.h"

#include <utility>

#include "base/stopwatch.h"

namespace octavo::tuning {

Scores Search::measure(const Candidate& candidate, double remaining) {
  constexpr double kWeightOfLast = 0.3;
  expected_ = remaining + 1;
  const Stopwatch watch;
  Scores scores = evaluator_.measure(candidate.choices, candidate.weights);
  seconds_each_ += (measured_ == 0 ? 1 : kWeightOfLast) * (watch.seconds() - seconds_each_);
  expected_ = remaining;
  ++measured_;
  ++candidates_;
  if (!points_.empty()) on_change();
  return scores;
}

void Search::record(std::string label, const Candidate& candidate, Scores scores, bool is_best) {
  points_.push_back(
      {std::move(label), std::move(scores), evaluator_.latency_ms(candidate.choices)});
  if (is_best || points_.size() == 1) {
    best_ = candidate;
    chosen_ = points_.size() - 1;
  }
  on_change();
}

bool Search::improves(const Scores& scores, double sigmas) const {
  const auto rank = [&](const Scores& found) {
    size_t met = 0;
    while (met < goals_.size() && goals_[met].met(found[met], sigmas)) ++met;
    const size_t deciding = met % goals_.size();
    return std::pair(met, -goals_[deciding].shortfall(found[deciding], sigmas));
  };
  return points_.empty() || rank(scores) > rank(best_scores());
}

}  // namespace octavo::tuning
