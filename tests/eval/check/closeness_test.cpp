#include "eval/check/closeness.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/shape.h"
#include "eval/check/match_detections.h"
#include "octavo/error.h"

namespace octavo {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;
using Rows = std::vector<DetectionRow>;

// The values, and a letter for each verdict.
struct Judged {
  explicit Judged(const std::vector<Measure>& measures) {
    for (const Measure& measure : measures) {
      values.push_back(measure.value);
      verdicts += !measure.limit ? '-' : measure.passed() ? 'P' : 'F';
    }
  }

  std::vector<double> values;
  std::string verdicts;
};

Judged measured(const Floats& result, const Floats& expected, const Limits& overrides = {}) {
  return Judged(
      measure_closeness(result, expected, with_overrides(default_limits(false), overrides)));
}

Judged matched(const Rows& result, const Rows& expected) {
  return Judged(match_detections(result, expected, default_limits(false)));
}

auto about(const std::vector<double>& values) { return Pointwise(DoubleNear(5e-4), values); }

Rows boxes(int count) {
  Rows rows;
  for (int i = 0; i < count; ++i) {
    const float left = 0.04F * static_cast<float>(i);
    rows.push_back({0, 1, 0.9F, left, 0.1F, left + 0.2F, 0.5F});
  }
  return rows;
}

TEST(Closeness, GivesTheFiguresOfAWorkedExample) {
  const Judged judged = measured({0.1F, 0.204F, 0.488F, 0.2F}, {0.1F, 0.2F, 0.5F, 0.2F});
  EXPECT_THAT(judged.values, about({2.4, 0.8, 25, 1.265, 0.016}));
  EXPECT_EQ(judged.verdicts, "FPFF-");
}

TEST(Closeness, TakesOtherLimits) {
  const Limits wider = {
      {"max_error", 2.5}, {"tolerance", 3}, {"l2_error", 1.3}, {"mean_error", 0.7}};
  EXPECT_EQ(measured({0.1F, 0.204F, 0.488F, 0.2F}, {0.1F, 0.2F, 0.5F, 0.2F}, wider).verdicts,
            "PFPP-");
  EXPECT_THROW(measured({1}, {1}, {{"max", 1}}), Error);
  EXPECT_THROW(measured({1}, {1}, {{"max_error", -1}}), Error);
}

TEST(Closeness, WhereAllShouldBeZeroOnlyAnExactMatchPasses) {
  EXPECT_THAT(measured({0, 0}, {0, 0}).values, about({0, 0, 0, 0, 0}));
  const Judged judged = measured({0, 1e-9F}, {0, 0});
  EXPECT_EQ(judged.verdicts, "FFFF-");
  for (const int i : {0, 1, 3}) EXPECT_EQ(judged.values[i], INFINITY);
}

TEST(Closeness, ANanFailsAllFourAndAnInfinityMatchesOnlyItself) {
  EXPECT_EQ(measured({NAN, 1}, {1, 1}, {{"wrong_values", 100}}).verdicts, "FFFF-");
  EXPECT_EQ(measured({1, NAN}, {1, NAN}).verdicts, "FFFF-");
  EXPECT_EQ(measured({-INFINITY, 1}, {-INFINITY, 1}).verdicts, "PPPP-");
  EXPECT_EQ(measured({-INFINITY, 2}, {-INFINITY, 1}).verdicts, "FFFF-");
  EXPECT_EQ(measured({}, {}).verdicts, "PPPP-");
}

TEST(Detections, MatchWithinAHundredthIfImageAndLabelAreEqual) {
  Rows result = boxes(4);
  result[0][3] += 0.01F;
  EXPECT_EQ(matched(result, boxes(4)).verdicts, "PPPP");
  result[1][2] -= 0.011F;
  result[2][1] = 2;
  result[3][0] = 1;
  EXPECT_THAT(matched(result, boxes(4)).values, about({0, 75, 0, 0}));
}

TEST(Detections, MissingRowsFailLikeExtraOnes) {
  EXPECT_THAT(matched(boxes(9), boxes(10)).values, about({10, 0, 0, 0}));
  EXPECT_EQ(matched(boxes(9), boxes(10)).verdicts, "FPPP");
  EXPECT_EQ(matched({}, boxes(1)).verdicts, "FPPP");
  EXPECT_EQ(matched(boxes(1), {}).verdicts, "FFPP");
  EXPECT_EQ(matched({}, {}).verdicts, "PPPP");
}

TEST(Detections, ASwapCountsOnceAndARepeatIsADuplicate) {
  Rows result = boxes(10);
  std::swap(result[2], result[7]);
  EXPECT_THAT(matched(result, boxes(10)).values, about({0, 0, 10, 0}));
  EXPECT_EQ(matched(result, boxes(10)).verdicts, "PPPP");
  result = boxes(5);
  result[4] = result[0];
  EXPECT_THAT(matched(result, boxes(5)).values, about({0, 0, 0, 20}));
  EXPECT_THAT(matched(result, result).values, about({0, 0, 0, 0}))
      << "equal rows keep their places";
}

TEST(Detections, AScoreThatCrossesTheThresholdByLittleIsNoLoss) {
  Rows result = boxes(3);
  Rows expected = boxes(2);
  expected[1][2] = 0.502F;
  result[1][2] = result[2][2] = 0.498F;
  drop_marginal_rows(result, expected, 0.5, default_limits(false));
  EXPECT_EQ(result.size(), 2U);
  EXPECT_EQ(matched(result, expected).verdicts, "PPPP");
}

}  // namespace
}  // namespace octavo
