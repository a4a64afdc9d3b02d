#include "tune/statistics/goal.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "eval/metrics/classification.h"

namespace octavo::tuning {
namespace {

// Percentages are ratios of counts: one that is on the limit must not be rounded to either side.
constexpr double kRounding = 1e-9;

// The budget is how much the model may lose against the float model, in the goal's units.
double budget_of(const Goal& goal, const Comparison& observed) {
  return goal.kind == Goal::Kind::kMaxDrop ? goal.limit
                                           : goal.advantage(observed.reference, goal.limit);
}

// This and error_of() are in the goal's units too.
double shortfall_of(const Goal& goal, const Comparison& observed, double score) {
  return goal.kind == Goal::Kind::kMaxDrop ? goal.drop(score, observed.reference) - goal.limit
                                           : goal.advantage(goal.limit, score);
}

double error_of(const Goal& goal, const Comparison& observed) {
  const double error = std::isfinite(observed.forecast.error) ? observed.forecast.error : 0;
  const bool relative = goal.kind == Goal::Kind::kMaxDrop && !goal.percentage && error > 0;
  return relative ? error * 100 / std::abs(observed.reference) : error;
}

bool is_strict(const Goal& goal) { return goal.kind == Goal::Kind::kMaxDrop && goal.limit > 0; }

// Continuity correction: hits are lost whole, so the verdict turns halfway between two counts.
double continuity_corrected(const Goal& goal, double budget) {
  if (!goal.counts_hits() || goal.held_out == 0) return budget;
  const double hit = 100 / static_cast<double>(goal.held_out);
  return hit * (std::floor(budget / hit + (is_strict(goal) ? -kRounding : kRounding)) + 0.5);
}

// The safety margin that is added to a forecast loss. It never takes the whole budget, or too few
// samples would allow only the float model. The rest must be large enough to show in the forecast,
// and a forecast of hits is far finer than others.
double safety_margin(const Goal& goal, double budget, double errors) {
  const double cap = std::max(budget, 0.0) * (goal.counts_hits() ? 0.875 : 0.5);
  return std::clamp(errors + budget - continuity_corrected(goal, budget), 0.0, cap);
}

}  // namespace

bool Goal::counts_hits() const { return percentage && (is_top_k(metric) || metric == "agreement"); }

Folding Goal::folding(int64_t samples) const {
  // Enough folds to know the standard error to a sixth, and few enough that each has several
  // images.
  constexpr int64_t kFolds = 20;
  // An SQNR rests on the variance between the samples of a fold, so a fold needs a few.
  constexpr int64_t kSamplesPerSqnrFold = 4;
  if (kind == Kind::kMinSqnr) samples = std::max<int64_t>(1, samples / kSamplesPerSqnrFold);
  return {counts_hits() ? samples : std::min(samples, kFolds), counts_hits()};
}

double Goal::drop(double score, double other) const {
  const double lost = advantage(other, score);
  return percentage || lost == 0 ? lost : 100 * lost / std::abs(other);
}

double Goal::shortfall(const Comparison& observed, double sigmas) const {
  if (std::isnan(observed.value)) return INFINITY;
  const double measured = shortfall_of(*this, observed, observed.value);
  if (sigmas == 0) return measured;
  const double safety =
      safety_margin(*this, budget_of(*this, observed), sigmas * error_of(*this, observed));
  return std::max(measured, shortfall_of(*this, observed, observed.forecast.value) + safety);
}

bool Goal::met(const Comparison& observed, double sigmas) const {
  return shortfall(observed, sigmas) < (is_strict(*this) ? -kRounding : kRounding);
}

// Decisions flip in proportion to the noise's amplitude, while the mean of a smooth score moves
// with its power. Most losses lie between the two. The error of a count grows with its square root.
double Goal::noise_ratio(const Comparison& observed, double sigmas) const {
  if (kind == Kind::kMinSqnr) return std::pow(10, shortfall(observed, sigmas) / 10);
  const double budget = budget_of(*this, observed);
  if (budget <= 0 || std::isnan(observed.value)) return met(observed, sigmas) ? 1 : INFINITY;
  const double power = kind == Kind::kMinAgreement ? 0.5 : 0.75;
  const double error = error_of(*this, observed);
  // If the noise moves scores at all, a measured loss of zero was luck.
  const double loss = std::max(shortfall_of(*this, observed, observed.forecast.value) + budget,
                               error / (counts_hits() ? 16 : 4));
  double factor = 8;
  while (factor > 1e-3 &&
         loss * std::pow(factor, power) +
                 safety_margin(*this, budget,
                               sigmas * error * std::pow(factor, counts_hits() ? 0.25 : 0.5)) >
             budget)
    factor /= 1.02;
  return met(observed) ? 1 / factor : std::max(1 / factor, 1 + shortfall(observed) / budget);
}

TuneVerdict judge(const Goal& goal, const Comparison& observed, int64_t samples) {
  constexpr std::array kGoalNames = {"max_drop", "target_accuracy", "min_agreement", "min_sqnr"};
  TuneVerdict result{.goal = kGoalNames.at(static_cast<size_t>(goal.kind)),
                     .metric = goal.metric,
                     .limit = goal.limit,
                     .measured = observed.value,
                     .low = observed.own.low,
                     .high = observed.own.high,
                     .relative = goal.kind == Goal::Kind::kMaxDrop && !goal.percentage,
                     .met = goal.met(observed)};
  if (goal.kind == Goal::Kind::kMaxDrop) {
    const auto drop = [&](double difference) {
      return goal.drop(observed.reference + difference, observed.reference);
    };
    result.measured = goal.drop(observed.value, observed.reference);
    std::tie(result.low, result.high) =
        std::minmax({drop(observed.difference.low), drop(observed.difference.high)});
  }
  result.resolved = goal.limit < result.low || goal.limit > result.high;
  const double gap = goal.limit - result.measured;
  if (!result.resolved && std::abs(gap) > kRounding) {
    // The interval narrows with the square root of the number of samples.
    const double half_width = (gap > 0 ? result.high : result.low) - result.measured;
    const double needed = static_cast<double>(samples) * (half_width / gap) * (half_width / gap);
    if (needed < 1e15) {
      const double step = std::pow(10, std::max(std::floor(std::log10(needed)) - 1, 0.0));
      result.samples_needed = std::llround((std::floor(needed / step) + 1) * step);
    }
  }
  return result;
}

bool all_met(const std::vector<Goal>& goals, const Scores& scores, double sigmas) {
  for (size_t i = 0; i < goals.size(); ++i) {
    if (!goals[i].met(scores[i], sigmas)) return false;
  }
  return true;
}

}  // namespace octavo::tuning
