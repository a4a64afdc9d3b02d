#include "tune/leads.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

namespace octavo::tuning {
namespace {

const Goal kAgreement{Goal::Kind::kMinAgreement, 99, "agreement"};

struct Findings {
  void add(double lead) {
    scores.push_back({.value = lead > 0 ? 100.0 : 0.0});
    leads.push_back({lead});
  }
  Hits hits() const { return {scores, leads}; }

  std::vector<Score> scores;
  std::vector<Leads> leads;
};

TEST(Leads, AreOverTheRivalThatDecidesAHit) {
  const auto lead = [](const char* metric, const std::vector<float>& scores) {
    const Outcome outcome{.outputs = {Tensor::of({1, 3}, scores)}, .truth = {.label = 1}};
    return leads_of({Goal::Kind::kMaxDrop, 1, metric}, outcome).at(0);
  };
  EXPECT_EQ(lead("top1", {5, 3, -1}), -2);
  EXPECT_EQ(lead("top2", {5, 3, -1}), 4);
  EXPECT_NEAR(lead("top1", {0.2F, 0.6F, 0.2F}), std::log(3), 1e-6) << "as logits";
}

// Leads are even from 0 to 10, so a normal noise flips its deviation over sqrt(2 pi) in ten.
TEST(Leads, ForecastAgreementBetterThanCountingFlipsDoes) {
  constexpr int kSamples = 400;
  constexpr double kNoise = 0.2;
  const double truth = 100 - 10 * kNoise / std::sqrt(2 * std::numbers::pi);
  std::mt19937 random(1);
  double forecast_error = 0;
  double counting_error = 0;
  for (int trial = 0; trial < 50; ++trial) {
    Findings model;
    Findings reference;
    double counted = 0;
    for (int i = 0; i < kSamples; ++i) {
      const double lead = std::uniform_real_distribution<double>(0, 10)(random);
      reference.add(lead);
      model.add(lead + std::normal_distribution<double>(0, kNoise)(random));
      counted += model.scores.back().value / kSamples;
    }
    const Forecast forecast =
        forecast_hits(kAgreement, model.hits(), reference.hits(), kSamples).value();
    forecast_error += std::abs(forecast.value - truth);
    counting_error += std::abs(counted - truth);
  }
  EXPECT_LT(forecast_error, counting_error / 2);
}

TEST(Leads, ForecastNothingForScoresThatTheyDoNotExplain) {
  Findings found;
  for (int i = 1; i <= 100; ++i) found.add(i);
  EXPECT_TRUE(forecast_hits(kAgreement, found.hits(), found.hits(), 100));
  found.scores[7].value = 0;
  EXPECT_FALSE(forecast_hits(kAgreement, found.hits(), found.hits(), 100));
}

}  // namespace
}  // namespace octavo::tuning
