#include "tune/statistics/logit_margins.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>
#include <tuple>
#include <utility>

namespace octavo::tuning {
namespace {

const Goal kAgreement{Goal::Kind::kMinAgreement, 99, "agreement"};

struct GoalResults {
  void add(double margin) {
    scores.push_back({.value = margin > 0 ? 100.0 : 0.0});
    margins.push_back({{margin}});
  }
  Hits hits() const { return {scores, margins}; }

  std::vector<Score> scores;
  std::vector<LogitMargins> margins;
};

TEST(LogitMargins, AreOverTheKthBestOtherClass) {
  const auto margin = [](const char* metric, const std::vector<float>& scores) {
    const Outcome outcome{.outputs = {Tensor::of({1, 3}, scores)}, .truth = {.label = 1}};
    return logit_margins_of({Goal::Kind::kMaxDrop, 1, metric}, outcome).at(0).logits;
  };
  EXPECT_EQ(margin("top1", {5, 3, -1}), -2);
  EXPECT_EQ(margin("top2", {5, 3, -1}), 4);
  EXPECT_NEAR(margin("top1", {0.2F, 0.6F, 0.2F}), std::log(3), 1e-6) << "as logits";
}

// Margins are uniform from 0 to 10, so a normal noise flips its deviation over sqrt(2 pi) in ten.
TEST(LogitMargins, ForecastAgreementBetterThanCountingFlipsDoes) {
  constexpr int kSamples = 400;
  constexpr double kNoise = 0.2;
  const double truth = 100 - 10 * kNoise / std::sqrt(2 * std::numbers::pi);
  std::mt19937 random(1);
  double forecast_error = 0;
  double counting_error = 0;
  for (int trial = 0; trial < 50; ++trial) {
    GoalResults model;
    GoalResults reference;
    double counted = 0;
    for (int i = 0; i < kSamples; ++i) {
      const double margin = std::uniform_real_distribution<double>(0, 10)(random);
      reference.add(margin);
      model.add(margin + std::normal_distribution<double>(0, kNoise)(random));
      counted += model.scores.back().value / kSamples;
    }
    const Forecast forecast =
        forecast_hits(kAgreement, model.hits(), reference.hits(), kSamples).value();
    forecast_error += std::abs(forecast.value - truth);
    counting_error += std::abs(counted - truth);
  }
  EXPECT_LT(forecast_error, counting_error / 2);
}

// Two classes, where a margin of x is right with odds of e^(x / unit), and noise knows no labels.
// The true drop is counted on two million samples.
TEST(LogitMargins, ForecastADropFarBetterThanCountingDoesAtAnyScaleOfTheLogits) {
  constexpr int kSamples = 400;
  constexpr int kTrials = 50;
  const Goal goal{Goal::Kind::kMaxDrop, 1, "top1"};
  std::mt19937 random(1);
  const auto draw = [&] {
    const double gap = std::uniform_real_distribution<double>(0, 6)(random);
    const double margin =
        std::bernoulli_distribution(1 / (1 + std::exp(-gap)))(random) ? gap : -gap;
    return std::pair(margin, margin + std::normal_distribution<double>(0, 0.4)(random));
  };
  const auto lost = [](double before, double after) {
    return (before > 0 ? 100.0 : 0) - (after > 0 ? 100.0 : 0);
  };
  double truth = 0;
  for (int i = 0; i < 2'000'000; ++i) truth += std::apply(lost, draw()) / 2e6;
  for (const double unit : {0.01, 1.0, 50.0}) {
    double forecast_error = 0;
    double counting_error = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      GoalResults model;
      GoalResults reference;
      double counted = 0;
      double hits = 0;
      for (int i = 0; i < kSamples; ++i) {
        const auto [before, after] = draw();
        reference.add(unit * before);
        model.add(unit * after);
        counted += lost(before, after) / kSamples;
        hits += reference.scores.back().value / kSamples;
      }
      const Forecast found = forecast_hits(goal, model.hits(), reference.hits(), 400).value();
      forecast_error += std::abs(hits - found.value - truth) / kTrials;
      counting_error += std::abs(counted - truth) / kTrials;
    }
    EXPECT_LT(forecast_error, counting_error / 5) << unit;
    EXPECT_LT(forecast_error, truth / 3) << unit;
  }
}

TEST(LogitMargins, BelieveALossThatTheOddsDoNotExplain) {
  GoalResults model;
  GoalResults reference;
  for (int i = -1000; i < 1000; ++i) {
    reference.add((i + 0.5) / 100);
    model.add((i + 0.5) / 100 - 0.2);
  }
  const Goal goal{Goal::Kind::kMaxDrop, 1, "top1"};
  EXPECT_NEAR(forecast_hits(goal, model.hits(), reference.hits(), 400).value().value, 49, 0.1);
}

TEST(LogitMargins, ForecastNothingForScoresThatTheyDoNotExplain) {
  GoalResults found;
  for (int i = 1; i <= 100; ++i) found.add(i);
  EXPECT_TRUE(forecast_hits(kAgreement, found.hits(), found.hits(), 100));
  found.scores[7].value = 0;
  EXPECT_FALSE(forecast_hits(kAgreement, found.hits(), found.hits(), 100));
}

}  // namespace
}  // namespace octavo::tuning
