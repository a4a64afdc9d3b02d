#include "octavo/shards.h"

#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

ListDataset samples_with_one_outlier() {
  ListDataset dataset;
  for (int64_t i = 0; i < 20; ++i) dataset.add(random_tensor({8}, i, 0, i == 3 ? 1000 : 1));
  return dataset;
}

TEST(Shards, OutliersAreReportedInTheWordsOfCalibrate) {
  const Model model = relu_model({{1, 8}});
  const ListDataset dataset = samples_with_one_outlier();
  Warnings whole;
  (void)calibrate(model, dataset, {.observer = whole.observer});
  Warnings sharded;
  const SamplePeaks peaks = calibrate_shard(model, dataset, {}).peaks;
  EXPECT_EQ(find_outliers(peaks, model, dataset, sharded.observer), Ints{3});
  EXPECT_EQ(find_outliers(peaks), Ints{3});
  EXPECT_EQ(sharded.text, whole.text);
}

TEST(Shards, AComparisonOfOutcomesIsThatOfEvaluate) {
  const CompiledModel model = compile(relu_model({{1, 8}}));
  const ListDataset dataset = samples_with_one_outlier();
  ShardComparison comparison(model, model, LabelKind::kNone);
  for (Outcome& outcome : run_shard(model, dataset).model) {
    outcome.reference = outcome.outputs;
    comparison.add(outcome);
  }
  EXPECT_EQ(comparison.conclude({}, /*higher_is_better=*/true).sqnr_db,
            evaluate(model, dataset, {.reference = model}).sqnr_db);
}

}  // namespace
}  // namespace octavo::testing
