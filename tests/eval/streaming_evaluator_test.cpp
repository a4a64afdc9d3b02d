#include "octavo/streaming_evaluator.h"

#include <algorithm>

#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

// Each sample is its own class scores.
ListDataset numbered_samples(int64_t begin, int64_t end) {
  ListDataset dataset;
  for (int64_t i = begin; i < end; ++i) dataset.add(random_tensor({8}, i, -1, 1), i % 8);
  return dataset;
}

CompiledModel relu_of_batch(int64_t batch) {
  return compile(relu_model({{batch, 8}}), {.threads = 2});
}

class IndexRecorder : public Metric {
 public:
  explicit IndexRecorder(Ints& indices) : indices_(indices) {}

  void add(const Outcome& outcome) override { indices_.push_back(outcome.index); }
  std::vector<Score> scores() const override { return {}; }

 private:
  Ints& indices_;
};

TEST(StreamingEvaluator, GivesTheScoresOfTheWholeDatasetWhereverItsShardsAreRun) {
  const CompiledModel model = relu_of_batch(3);
  const EvaluateOptions options{.reference = relu_of_batch(4)};
  const Evaluation expected = evaluate(model, numbered_samples(0, 20), options);

  const ListDataset first = numbered_samples(0, 7);
  StreamingEvaluator evaluator(model, first, options);
  evaluator.add(first);
  evaluator.add(ListDataset());
  evaluator.add(run_shard(model, numbered_samples(7, 20), options));
  const Evaluation result = evaluator.conclude();
  EXPECT_EQ(result.samples, 20);
  EXPECT_EQ(result.metrics.at(0).value, expected.metrics.at(0).value);
  EXPECT_EQ(result.reference_metrics.at(1).value, expected.reference_metrics.at(1).value);
  EXPECT_EQ(result.agreement, expected.agreement);
  EXPECT_EQ(result.sqnr_db, expected.sqnr_db);
  EXPECT_EQ(result.cosine, expected.cosine);
}

// The model calls both pixels of a sample class 0.
TEST(StreamingEvaluator, ReadsTheMasksOfEveryShardAsThoseOfTheProbe) {
  const CompiledModel model = compile(relu_model({{1, 3, 1, 2}}));
  const auto labelled = [](const Ints& mask) {
    ListDataset dataset;
    dataset.add(Tensor::of({3, 1, 2}, Floats{1, 1, 0, 0, 0, 0}));
    dataset.samples[0].truth.target = Tensor::of({1, 2}, mask);
    return dataset;
  };
  const auto pixel_accuracy = [&](const ListDataset& probe, const ListDataset& shard) {
    StreamingEvaluator evaluator(model, probe);
    evaluator.add(shard);
    evaluator.add(run_shard(model, shard));
    return evaluator.conclude().metrics.at(1).value;
  };
  EXPECT_EQ(pixel_accuracy(labelled({0, 2}), labelled({0, 255})), 100);
  EXPECT_EQ(pixel_accuracy(labelled({255, 0}), labelled({0, 255})), 50);
}

TEST(StreamingEvaluator, NumbersSamplesAcrossShards) {
  Ints indices;
  const MetricFactory recorder = [&] { return std::make_unique<IndexRecorder>(indices); };
  const CompiledModel model = relu_of_batch(1);
  const ListDataset shard = numbered_samples(0, 3);
  StreamingEvaluator evaluator(model, shard, {.metrics = std::vector{recorder}});
  evaluator.add(run_shard(model, shard));
  evaluator.add(shard);
  std::ranges::sort(indices);
  EXPECT_EQ(indices, iota(6));
}

TEST(StreamingEvaluator, RefusesOutcomesWithoutTheReferenceAndAnEmptyResult) {
  const CompiledModel model = relu_of_batch(1);
  const ListDataset shard = numbered_samples(0, 3);
  StreamingEvaluator evaluator(model, shard, {.reference = model});
  EXPECT_TRUE(refuses([&] { evaluator.add(run_shard(model, shard)); }, {"run_shard()"}));
  EXPECT_TRUE(refuses([&] { evaluator.conclude(); }, {"no samples"}));
}

}  // namespace
}  // namespace octavo::testing
