#include "tune/search/successive_halving.h"

#include "tune/bench.h"

namespace octavo::tuning {
namespace {

TEST(SuccessiveHalving, GivesTheMostSamplesToTheBestGainForTheCost) {
  Bench bench(parallel_layers({0.2, 1, 0.7, 0.1, 0.3}), {}, {.samples = 100});
  std::vector<Arm> arms(5, {bench.space.start});
  for (size_t i = 0; i < arms.size(); ++i)
    arms[i].choices.layers.at(bench.space.layers[i].name).precision = quant::Precision::kFloat32;
  arms[1].cost = 1000;
  Search search(bench.evaluator, bench.space, bench.goals);
  const std::vector<ArmResult> results = successive_halving(search, bench.space.start, arms);
  EXPECT_EQ(results[1].samples, 16);
  EXPECT_EQ(results[2].samples, 64);
  // A layer's noise goes with the square of its weights.
  EXPECT_NEAR(results[2].gain.value, 0.49 / 1.63, 0.05);
}

}  // namespace
}  // namespace octavo::tuning
