#include "tune/statistics/goal.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/shape.h"

namespace octavo::tuning {
namespace {

using Kind = Goal::Kind;
using Doubles = std::vector<double>;

std::vector<Score> scores_of(const Doubles& folds) {
  std::vector<Score> scores = {{.value = mean_of(folds).value}};
  for (const double fold : folds) scores.push_back({.value = fold});
  return scores;
}

// The counts of samples that both get right, only the reference, only the model, and neither.
Comparison of_hits(int64_t both, int64_t lost, int64_t won, int64_t neither) {
  Doubles model;
  Doubles reference;
  const auto add = [&](int64_t count, double own, double other) {
    model.insert(model.end(), count, own);
    reference.insert(reference.end(), count, other);
  };
  add(both, 100, 100);
  add(lost, 0, 100);
  add(won, 100, 0);
  add(neither, 0, 0);
  return compare(scores_of(model), scores_of(reference), {std::ssize(model), true});
}

TEST(Goal, TakesPointsOfPercentagesAndSharesOfOtherScores) {
  const Goal top1{Kind::kMaxDrop, 1};
  EXPECT_TRUE(top1.met({75.2, 76}));
  EXPECT_FALSE(top1.met({75, 76}));
  EXPECT_FALSE(top1.met({100 * 2.0 / 300, 100 * 5.0 / 300}));
  EXPECT_FALSE(top1.met({std::nan(""), 76}));
  EXPECT_TRUE((Goal{Kind::kMaxDrop, 0}.met({76, 76})));

  const Goal error{Kind::kMaxDrop, 1, "mae", false, false};
  EXPECT_NEAR(error.drop(2.01, 2), 0.5, 1e-9);
  EXPECT_TRUE(error.met({2.01, 2}));
  EXPECT_FALSE(error.met({2.03, 2}));
  EXPECT_TRUE(error.met({1, 2})) << "an improvement is no drop";
  EXPECT_TRUE(error.met({0, 0}));
}

TEST(Goal, ATargetIsMetByReachingIt) {
  const Goal perfect{Kind::kTargetAccuracy, 100};
  EXPECT_TRUE(perfect.met({100, 100}));
  EXPECT_FALSE(perfect.met({99.9, 100}));
  const Goal error{Kind::kTargetAccuracy, 2, "mae", false, false};
  EXPECT_TRUE(error.met({1.9, 1}) && !error.met({2.1, 1}));
}

TEST(Goal, KeepsASafetyMarginOfAtMostHalfTheBudget) {
  const Goal top1{Kind::kMaxDrop, 1};
  const auto safe = [&](double measured, Forecast forecast) {
    return top1.met({.value = measured, .reference = 76, .forecast = forecast}, 1);
  };
  EXPECT_TRUE(safe(75.3, {75.3, 0.2}));
  EXPECT_FALSE(safe(75.3, {75.3, 0.4}));
  EXPECT_TRUE(safe(75.6, {75.6, 3}));
  EXPECT_FALSE(safe(76, {75.3, 0.4})) << "a lucky score does not outweigh the forecast";
  EXPECT_FALSE(safe(74.9, {76, 0})) << "nor the other way round";
}

TEST(Goal, AimsBetweenTheCountsOfHitsOnWhichTheVerdictTurns) {
  const auto safe = [](Goal::Kind kind, double limit, Forecast forecast) {
    const Goal goal{.kind = kind, .limit = limit, .metric = "top1", .held_out = 200};
    return goal.met({.value = 76, .reference = 76, .forecast = forecast}, 1);
  };
  // One lost hit in 200 passes, and two make a drop of 1, which does not.
  EXPECT_TRUE(safe(Kind::kMaxDrop, 1, {75.7, 0.44}));
  EXPECT_FALSE(safe(Kind::kMaxDrop, 1, {75.7, 0.46}));
  // A target is met by reaching it, so there two may be lost.
  EXPECT_TRUE(safe(Kind::kTargetAccuracy, 75, {75.7, 0.94}));
  EXPECT_FALSE(safe(Kind::kTargetAccuracy, 75, {75.7, 0.96}));
  // However few the samples, an eighth of the budget may be spent.
  EXPECT_TRUE(safe(Kind::kMaxDrop, 1, {75.88, 3}));
  EXPECT_FALSE(safe(Kind::kMaxDrop, 1, {75.87, 3}));
}

// The ends are those of SciPy's binomtest (Wilson) and ttest_rel.
TEST(Comparison, HasTheTextbookIntervals) {
  const Comparison hits = of_hits(81, 0, 0, 182);
  EXPECT_NEAR(hits.own.low, 25.53, 0.01);
  EXPECT_NEAR(hits.own.high, 36.62, 0.01);
  EXPECT_GT(hits.difference.high, 1) << "no flips in 263 do not prove that there are none";

  const Comparison means =
      compare(scores_of({1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4}),
              scores_of({0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0}), {10, false});
  EXPECT_NEAR(means.difference.low, 0.700, 0.003);
  EXPECT_NEAR(means.difference.high, 2.460, 0.003);
}

TEST(Comparison, ThePairedIntervalHoldsTheTrueDropNineteenTimesInTwenty) {
  constexpr int kTrials = 1000;
  std::mt19937 random(7);
  std::discrete_distribution<size_t> kind({68, 2.5, 1.5, 28});  // A drop of one point.
  int held = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::array<int, 4> counts{};
    for (int sample = 0; sample < 400; ++sample) ++counts[kind(random)];
    const TuneVerdict drop =
        judge({Kind::kMaxDrop, 1}, of_hits(counts[0], counts[1], counts[2], counts[3]), 400);
    held += drop.low <= 1 && 1 <= drop.high ? 1 : 0;
  }
  EXPECT_NEAR(held, 0.955 * kTrials, 0.02 * kTrials);
}

TEST(TuneVerdict, SaysHowManySamplesWouldResolveTheBudget) {
  const Goal goal{Kind::kMaxDrop, 1};
  const TuneVerdict few = judge(goal, of_hits(340, 11, 9, 140), 500);
  EXPECT_TRUE(few.met && !few.resolved);
  const int64_t needed = few.samples_needed.value_or(0);
  ASSERT_GT(needed, 500);
  const auto with_times_as_many = [&](int64_t n) {
    return judge(goal, of_hits(340 * n, 11 * n, 9 * n, 140 * n), 500 * n).resolved;
  };
  EXPECT_TRUE(with_times_as_many(ceil_div(needed, 500)));
  EXPECT_FALSE(with_times_as_many(needed / 500 * 2 / 3));

  const TuneVerdict far_off = judge(goal, of_hits(300, 60, 5, 135), 500);
  EXPECT_TRUE(!far_off.met && far_off.resolved && !far_off.samples_needed);
}

}  // namespace
}  // namespace octavo::tuning
