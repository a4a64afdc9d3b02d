#include "bench/latency.h"

#include <gtest/gtest.h>

namespace octavo {
namespace {

TEST(Latency, AMedianIsTrustedDespiteAStrayTimeButNotAmidWideSwings) {
  EXPECT_TRUE(has_steady_median({1.0, 1.02, 0.99, 9.0, 1.01, 1.03, 0.98}));
  EXPECT_FALSE(has_steady_median({1.0, 3.1, 1.1, 2.9, 1.0, 3.0, 2.0}));
}

TEST(Latency, MoreTurnsSettleWhatAFewLeaveOpen) {
  std::vector<double> times = {1.0, 1.2, 1.4, 1.6, 1.8};
  EXPECT_FALSE(has_steady_median(times));
  for (size_t i = 0; i < 45; ++i) times.push_back(times[i]);
  EXPECT_TRUE(has_steady_median(times));
}

}  // namespace
}  // namespace octavo
