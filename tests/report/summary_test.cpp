#include "octavo/summary.h"

#include <cmath>

#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

QuantizeResult result_with_shares(double int8, double int16, double fp16) {
  const Model model = relu_model({{1, 4}});
  ListDataset dataset;
  dataset.add(random_tensor({4}, 0, 0, 1));
  return {.model = model,
          .recipe = calibrate(model, dataset, {.engine = {.threads = 1}}),
          .float_cost = {400, 3},
          .quantized_cost = {100, 2},
          .layers = {{.share = int8, .precision = "int8"},
                     {.share = int16, .precision = "int16"},
                     {.share = fp16, .precision = "fp16"},
                     {.share = 100 - int8 - int16 - fp16, .precision = "fp32"}}};
}

std::vector<std::string> titles_of(const std::vector<SummaryRow>& rows) {
  std::vector<std::string> titles;
  for (const SummaryRow& row : rows) titles.push_back(row.title);
  return titles;
}

TEST(Summary, HeadlinePrecisionHasTheLargestShareOutsideFloat32) {
  EXPECT_EQ(summarize(result_with_shares(10, 20, 70)).precision, "FP16");
  EXPECT_EQ(summarize(result_with_shares(10, 70, 20)).precision, "INT16");
  EXPECT_EQ(summarize(result_with_shares(10, 5, 5)).precision, "INT8");
  EXPECT_EQ(summarize(result_with_shares(30, 30, 30)).precision, "INT8");
  EXPECT_EQ(summarize(result_with_shares(0, 30, 30)).precision, "INT16");
}

TEST(Summary, TheReportHasTheSameHeadlinePrecision) {
  const QuantizeResult result = result_with_shares(10, 20, 70);
  EXPECT_NE(report_page(result, result.model, nullptr).find("FP16 is 1.50 times as fast"),
            std::string::npos);
}

TEST(Summary, ListsMetricsThenDistancesThenCosts) {
  QuantizeResult result = result_with_shares(100, 0, 0);
  result.evaluation = {.metrics = {{"top1", 70}},
                       .reference_metrics = {{"top1", 71}},
                       .sqnr_db = 30,
                       .sqnr_output = "'a_out'"};
  const QuantizeSummary summary = summarize(result);
  ASSERT_EQ(titles_of(summary.rows), (Strings{"top-1", "SQNR", "size", "latency"}));
  EXPECT_EQ(summary.rows[0].reference, 71);
  EXPECT_FALSE(summary.rows[1].reference);
  EXPECT_EQ(summary.rows[1].detail, "'a_out'");
  EXPECT_EQ(summary.speedup, 1.5);
}

TEST(Summary, LeavesOutALatencyThatWasNotMeasured) {
  QuantizeResult result = result_with_shares(100, 0, 0);
  result.float_cost.latency_ms = result.quantized_cost.latency_ms = NAN;
  EXPECT_TRUE(std::isnan(summarize(result).speedup));
  EXPECT_EQ(titles_of(summarize(result).rows), Strings{"size"});
}

}  // namespace
}  // namespace octavo::testing
