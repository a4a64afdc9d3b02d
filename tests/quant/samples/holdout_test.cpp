#include "quant/samples/holdout.h"

#include <set>

#include "quant/reconstructed.h"

namespace octavo::testing {
namespace {

TEST(Holdout, IsDisjointAndSmallerForSmallSets) {
  const int64_t cases[][4] = {// size, wanted, calibration, held out
                              {1000, 300, 300, 200}, {400, 300, 300, 100}, {300, 300, 268, 32},
                              {1000, 8, 8, 50},      {10, 300, 8, 2},      {2, 300, 1, 1},
                              {1, 300, 1, 0}};
  for (const auto& [size, wanted, calibration, held_out] : cases) {
    const SampleSplit split = split_samples(labelled_samples(size), wanted, 1, {});
    EXPECT_EQ(std::ssize(split.calibration), calibration);
    EXPECT_EQ(std::ssize(split.held_out), held_out);
    std::set<int64_t> all(split.calibration.begin(), split.calibration.end());
    all.insert(split.held_out.begin(), split.held_out.end());
    EXPECT_EQ(std::ssize(all), calibration + held_out);
  }
}

}  // namespace
}  // namespace octavo::testing
