#include "quant/fallback/fallback.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

namespace octavo::quant {
namespace {

using Names = std::vector<std::string>;

// Equal layers whose noise adds up. `sensitive` gives some of them more; 1 is the limit of
// collapse.
FallbackProblem problem_of(int layers, const std::map<std::string, double>& sensitive, int& tests) {
  FallbackProblem problem;
  for (int i = 0; i < layers; ++i) problem.layers.push_back({std::to_string(i), 100.0 / layers});
  problem.estimate = problem.measure = [=, &tests](const LayerNames& in_float) {
    ++tests;
    double noise = 1e-6;
    for (const auto& [name, own] : sensitive) noise += in_float.contains(name) ? 0 : own;
    return -10 * std::log10(noise);
  };
  problem.margin_db = problem.measure({});
  problem.has_collapsed = problem.margin_db < 0;
  return problem;
}

TEST(Fallback, FindsLayersThatEachRuinTheModelInFewTests) {
  int tests = 0;
  const FallbackProblem problem = problem_of(128, {{"5", 40}, {"77", 50}, {"78", 30}}, tests);
  EXPECT_EQ(choose_float_layers(problem), (Names{"77", "5", "78"}));
  EXPECT_LT(tests, 50);
}

TEST(Fallback, KeepsNoRemedyThatTheMeasurementDoesNotBearOut) {
  int tests = 0;
  FallbackProblem problem = problem_of(16, {{"3", 40}}, tests);
  problem.measure = [](const LayerNames&) { return -1.0; };
  EXPECT_EQ(choose_float_layers(problem), Names());
}

TEST(Fallback, NeverLeavesEveryLayerInFloat) {
  int tests = 0;
  EXPECT_EQ(choose_float_layers(problem_of(2, {{"0", 9}, {"1", 9}}, tests)), Names());
}

TEST(Fallback, AModelThatPassesGivesUpMuchSpeedOnlyForMuchAccuracy) {
  const std::map<std::string, double> sensitive = {{"0", 0.6}, {"1", 0.1}, {"2", 0.1}};
  int tests = 0;
  EXPECT_EQ(choose_float_layers(problem_of(3, sensitive, tests)), Names());
  EXPECT_NE(choose_float_layers(problem_of(100, sensitive, tests)), Names());
}

}  // namespace
}  // namespace octavo::quant
