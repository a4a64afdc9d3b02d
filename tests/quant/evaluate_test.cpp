#include "octavo/evaluate.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"
#include "quant/samples/holdout.h"
#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

constexpr int64_t kClasses = 8;

// Each sample is its own scores. Every fourth is labelled wrongly.
ListDataset labelled_scores(int64_t count, int64_t label_shift = 0) {
  ListDataset dataset;
  for (int64_t i = 0; i < count; ++i) {
    Tensor scores = random_tensor({kClasses}, i, 0, 0.5);
    scores.values<float>()[i % kClasses] = 1;
    dataset.add(scores, (i + label_shift + (i % 4 == 0 ? 2 : 0)) % kClasses);
  }
  return dataset;
}

Evaluation score(const Model& model, const Dataset& dataset, const EvaluateOptions& options = {}) {
  return evaluate(compile(model, {.threads = 1}), dataset, options);
}

TEST(Evaluate, ScoresEverySampleWhateverTheBatchAndTheThreads) {
  for (const int64_t batch : {1, 3, 64}) {
    for (const int threads : {1, 3}) {
      const Evaluation result =
          evaluate(compile(relu_model({{batch, kClasses}}), {.threads = threads}),
                   labelled_scores(20), {.reference = compile(relu_model({{7, kClasses}}))});
      EXPECT_EQ(result.samples, 20);
      EXPECT_EQ(result.metrics[0].name, "top1");
      EXPECT_EQ(result.metrics[0].value, 75);
      EXPECT_EQ(result.reference_metrics[0].value, 75);
      EXPECT_EQ(result.agreement, 100);
    }
  }
}

TEST(Evaluate, TakesAMetricOfTheCallers) {
  struct IndexSum : Metric {
    void add(const Outcome& outcome) override { sum += static_cast<double>(outcome.index); }
    std::vector<Score> scores() const override { return {{"sum", sum}}; }
    double sum = 0;
  };
  const std::vector<MetricFactory> metrics = {[] { return std::make_unique<IndexSum>(); }};
  const Evaluation result =
      score(relu_model({{4, kClasses}}), labelled_scores(10), {.metrics = metrics});
  ASSERT_EQ(result.metrics.size(), 1U);
  EXPECT_EQ(result.metrics[0].value, 45);
}

TEST(Evaluate, HintsAtTheCausesOfAScoreNearChance) {
  Warnings warnings;
  score(relu_model({{1, kClasses}}), labelled_scores(20), {.observer = warnings.observer});
  EXPECT_EQ(warnings.text, "");
  score(relu_model({{1, kClasses}}), labelled_scores(20, 1), {.observer = warnings.observer});
  EXPECT_TRUE(warnings.mention("near chance") && warnings.mention("`label_offset`"));
}

TEST(Evaluate, NamesTheSampleThatDoesNotFit) {
  ListDataset dataset = labelled_scores(5);
  dataset.add(random_tensor({kClasses + 1}, 1), 0);
  EXPECT_TRUE(refuses([&] { score(relu_model({{1, kClasses}}), dataset); }, {"sample 5", "[9]"}));
}

// Steps of 1/128 from -1 to 1, at either end or at both.
Model quantizing_model(DType input, bool integer_output) {
  Graph graph;
  Builder b(graph);
  const ValueId scale = b.scalar(1.0 / 128);
  const ValueId zero = b.scalar(128, DType::kUInt8);
  ValueId x = graph.add_input("a", {input, Dims{1, 4}});
  if (input == DType::kFloat32) x = b.add(ops::QuantizeLinear{}, {x, scale, zero});
  x = b.add(ops::Relu{}, {b.add(ops::DequantizeLinear{}, {x, scale, zero})});
  graph.add_output("a_out", integer_output ? b.add(ops::QuantizeLinear{}, {x, scale, zero}) : x);
  return model_of(graph);
}

TEST(Evaluate, ComparesQuantizedEndsAsRealNumbers) {
  ListDataset dataset;
  dataset.add(Tensor::of<double>({4}, {-0.5, 0.25, 0.5, 0.3}));
  const Evaluation result = score(quantizing_model(DType::kUInt8, true), dataset,
                                  {.reference = compile(relu_model({{1, 4}}))});
  // Only 0.3 is rounded, to 38/128.
  const double noise = 0.3 - 38.0 / 128;
  const double variation = 0.0625 + 0.25 + 0.09 - 1.05 * 1.05 / 4;
  EXPECT_NEAR(*result.sqnr_db, 10 * std::log10(variation / (noise * noise)), 0.01);
  EXPECT_EQ(result.clipped_inputs, 0);
}

TEST(Evaluate, ReportsTheShareOfClippedInputs) {
  ListDataset dataset;
  dataset.add(Tensor::of<float>({4}, {-128, 0.5, 127, 3}));
  for (const DType input : {DType::kFloat32, DType::kUInt8}) {
    Warnings warnings;
    EXPECT_EQ(score(quantizing_model(input, false), dataset, {.observer = warnings.observer})
                  .clipped_inputs,
              75);
    EXPECT_TRUE(warnings.mention("75.0% of the input values are clipped"));
  }
  EXPECT_FALSE(score(relu_model({{1, 4}}), dataset).clipped_inputs);
}

TEST(Holdout, IsDisjointAndSmallerForSmallSets) {
  const int64_t cases[][4] = {// size, wanted, calibration, held out
                              {1000, 300, 300, 200}, {400, 300, 300, 100}, {300, 300, 268, 32},
                              {1000, 8, 8, 50},      {10, 300, 8, 2},      {2, 300, 1, 1},
                              {1, 300, 1, 0}};
  for (const auto& [size, wanted, calibration, held_out] : cases) {
    const SampleSplit split = split_samples(labelled_scores(size), wanted, 1, {});
    EXPECT_EQ(std::ssize(split.calibration), calibration);
    EXPECT_EQ(std::ssize(split.held_out), held_out);
    std::set<int64_t> all(split.calibration.begin(), split.calibration.end());
    all.insert(split.held_out.begin(), split.held_out.end());
    EXPECT_EQ(std::ssize(all), calibration + held_out);
  }
}

Model dense_model(int64_t batch) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{batch, kClasses}});
  const ValueId hidden =
      builder.add(ops::MatMul{}, {x, builder.constant(random_tensor({kClasses, 256}, 1))});
  const ValueId weights = builder.constant(random_tensor({256, kClasses}, 2));
  graph.add_output("y", builder.add(ops::MatMul{}, {builder.add(ops::Relu{}, {hidden}), weights}));
  return model_of(graph);
}

TEST(Quantize, MeasuresBothModelsOnSamplesThatWereHeldOut) {
  for (const int64_t batch : {1, 7}) {
    const QuantizeResult result =
        quantize(dense_model(batch), labelled_scores(100), {.samples = 60});
    EXPECT_EQ(result.calibration_samples, 60);
    EXPECT_EQ(result.held_out_samples, 40);
    EXPECT_EQ(result.evaluation.samples, 40);
    // Eight bits at each of four places leave well over this.
    EXPECT_GT(result.evaluation.sqnr_db, 25);
    EXPECT_FALSE(result.collapsed);
    EXPECT_EQ(result.int8_share, 100);
    EXPECT_LT(result.quantized_cost.bytes, result.float_cost.bytes);
    EXPECT_EQ(summarize(result.model).precision, "int8");
    EXPECT_TRUE(
        refuses([&] { quantize(result.model, labelled_scores(5)); }, {"already quantized"}));
  }
}

TEST(Quantize, DoesNotDependOnTheOrderOfTheSamples) {
  ListDataset dataset = labelled_scores(50);
  const auto outputs = [&] {
    return to_floats(
        run(quantize(dense_model(1), dataset).model, {random_tensor({1, kClasses}, 99, 0, 1)})[0]);
  };
  const Floats forwards = outputs();
  std::ranges::reverse(dataset.samples);
  EXPECT_EQ(outputs(), forwards);
}

TEST(Quantize, FindsALabelOutOfRangeBeforeItCalibrates) {
  ListDataset dataset = labelled_scores(20);
  dataset.samples[13].truth.label = kClasses;
  std::set<std::string> stages;
  const Observer observer = {.progress = [&](std::string_view stage, int64_t, int64_t) {
    stages.emplace(stage);
    return true;
  }};
  EXPECT_TRUE(refuses([&] { quantize(dense_model(1), dataset, {.observer = observer}); },
                      {"sample 13", "label"}));
  EXPECT_EQ(stages, std::set<std::string>{"reading samples"});
}

}  // namespace
}  // namespace octavo::testing
