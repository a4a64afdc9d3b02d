#include "bench/timing_loop.h"

#include <gtest/gtest.h>

namespace octavo {
namespace {

TEST(TimeCalls, KeepsTheNumberOfCallsWithinItsBounds) {
  EXPECT_EQ(time_calls_ms([] {}, /*seconds=*/0).size(), 1U);
  EXPECT_EQ(time_calls_ms([] {}, /*seconds=*/0, 4, 9).size(), 4U);
  EXPECT_EQ(time_calls_ms([] {}, /*seconds=*/1e6, 4, 9).size(), 9U);
}

}  // namespace
}  // namespace octavo
