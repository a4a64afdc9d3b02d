#include "tune/statistics/goal.h"

#include <algorithm>
#include <cmath>

#include "eval/metrics/classification.h"

namespace octavo::tuning {
namespace {

// Percentages are ratios of counts: one that is on the limit must not be rounded to either side.
constexpr double kRounding = 1e-9;

// How far the float model is within the goal, in the goal's units.
double room_of(const Goal& goal, const Comparison& found) {
  return goal.kind == Goal::Kind::kMaxDrop ? goal.limit : goal.lead(found.reference, goal.limit);
}

// In the goal's units, as are the two below.
double shortfall_of(const Goal& goal, const Comparison& found, double score) {
  return goal.kind == Goal::Kind::kMaxDrop ? goal.drop(score, found.reference) - goal.limit
                                           : goal.lead(goal.limit, score);
}

double error_of(const Goal& goal, const Comparison& found) {
  const double error = std::isfinite(found.forecast.error) ? found.forecast.error : 0;
  const bool relative = goal.kind == Goal::Kind::kMaxDrop && !goal.percentage && error > 0;
  return relative ? error * 100 / std::abs(found.reference) : error;
}

bool is_strict(const Goal& goal) { return goal.kind == Goal::Kind::kMaxDrop && goal.limit > 0; }

// Hits are lost whole, so the verdict turns halfway between two counts, and not at the limit.
double room_that_counts(const Goal& goal, double room) {
  if (!goal.counts_hits() || goal.unseen == 0) return room;
  const double hit = 100 / static_cast<double>(goal.unseen);
  return hit * (std::floor(room / hit + (is_strict(goal) ? -kRounding : kRounding)) + 0.5);
}

// What is added to a forecast loss. It leaves some room, or else too few samples would allow no
// model but the float one. That room must show in the forecast, which is far finer for hits.
double doubt_of(const Goal& goal, double room, double errors) {
  const double most = std::max(room, 0.0) * (goal.counts_hits() ? 0.875 : 0.5);
  return std::clamp(errors + room - room_that_counts(goal, room), 0.0, most);
}

}  // namespace

bool Goal::counts_hits() const { return percentage && (is_top_k(metric) || metric == "agreement"); }

Folding Goal::folding(int64_t samples) const {
  // An SQNR rests on the variance between the samples of a fold, so a fold needs a few.
  constexpr int64_t kSamplesPerSqnrFold = 4;
  return Folding::of(
      kind == Kind::kMinSqnr ? std::max<int64_t>(1, samples / kSamplesPerSqnrFold) : samples,
      counts_hits());
}

double Goal::drop(double score, double other) const {
  const double lost = lead(other, score);
  return percentage || lost == 0 ? lost : 100 * lost / std::abs(other);
}

double Goal::shortfall(const Comparison& found, double margin) const {
  if (std::isnan(found.value)) return INFINITY;
  const double measured = shortfall_of(*this, found, found.value);
  if (margin == 0) return measured;
  const double doubt = doubt_of(*this, room_of(*this, found), margin * error_of(*this, found));
  return std::max(measured, shortfall_of(*this, found, found.forecast.value) + doubt);
}

bool Goal::met(const Comparison& found, double margin) const {
  return shortfall(found, margin) < (is_strict(*this) ? -kRounding : kRounding);
}

// Scores near a decision flip with the noise's amplitude, while the mean of a smooth score moves
// with its power. Most losses are between the two. A count's error goes with its root.
double Goal::excess(const Comparison& found, double margin) const {
  if (kind == Kind::kMinSqnr) return std::pow(10, shortfall(found, margin) / 10);
  const double room = room_of(*this, found);
  if (room <= 0 || std::isnan(found.value)) return met(found, margin) ? 1 : INFINITY;
  const double power = kind == Kind::kMinAgreement ? 0.5 : 0.75;
  const double error = error_of(*this, found);
  // Where the noise moves scores at all, a loss of nothing was luck.
  const double loss = std::max(shortfall_of(*this, found, found.forecast.value) + room,
                               error / (counts_hits() ? 16 : 4));
  double factor = 8;
  while (
      factor > 1e-3 &&
      loss * std::pow(factor, power) +
              doubt_of(*this, room, margin * error * std::pow(factor, counts_hits() ? 0.25 : 0.5)) >
          room)
    factor /= 1.02;
  return met(found) ? 1 / factor : std::max(1 / factor, 1 + shortfall(found) / room);
}

Judgement judge(const Goal& goal, const Comparison& found, int64_t samples) {
  Judgement result{found.value, found.own, goal.met(found)};
  if (goal.kind == Goal::Kind::kMaxDrop) {
    const auto drop = [&](double difference) {
      return goal.drop(found.reference + difference, found.reference);
    };
    result.measured = goal.drop(found.value, found.reference);
    const auto [low, high] = std::minmax({drop(found.difference.low), drop(found.difference.high)});
    result.interval = {low, high};
  }
  result.resolved = goal.limit < result.interval.low || goal.limit > result.interval.high;
  const double gap = goal.limit - result.measured;
  if (!result.resolved && std::abs(gap) > kRounding) {
    // The interval narrows with the root of the number of samples.
    const double reach = (gap > 0 ? result.interval.high : result.interval.low) - result.measured;
    const double needed = static_cast<double>(samples) * (reach / gap) * (reach / gap);
    if (needed < 1e15) {
      const double step = std::pow(10, std::max(std::floor(std::log10(needed)) - 1, 0.0));
      result.samples_needed = std::llround((std::floor(needed / step) + 1) * step);
    }
  }
  return result;
}

bool all_met(const std::vector<Goal>& goals, const Scores& reading, double margin) {
  for (size_t i = 0; i < goals.size(); ++i) {
    if (!goals[i].met(reading[i], margin)) return false;
  }
  return true;
}

}  // namespace octavo::tuning
