#include "octavo/evaluate.h"

#include <cmath>

#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/sorting.h"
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

Evaluation score_model(const Model& model, const Dataset& dataset,
                       const EvaluateOptions& options = {}) {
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

TEST(Evaluate, TheDefaultMetricsScoreTheChosenOutput) {
  Graph graph;
  Builder b(graph);
  const ValueId x = graph.add_input("a", {DType::kFloat32, Dims{1, kClasses}});
  graph.add_output("negated", b.add(ops::Neg{}, {x}));
  graph.add_output("scores", b.add(ops::Relu{}, {x}));
  const Model model = model_of(graph);
  EXPECT_LE(score_model(model, labelled_scores(20)).metrics[0].value, 25);
  EXPECT_EQ(score_model(model, labelled_scores(20), {.scoring = {.output = 1}}).metrics[0].value,
            75);
}

// The indices of the k largest or smallest of 3 rows, for each of 2 columns.
Model ranking_model(int64_t k, bool largest, const Ints& perm) {
  Graph graph;
  const ValueId x = graph.add_input("a", {DType::kFloat32, Dims{1, 3, 2}});
  const ValueId count = graph.add_constant(Tensor::of<int64_t>({1}, {k}));
  const ValueId indices =
      graph.add_node(ops::TopK{.axis = 1, .largest = largest}, {x, count}, 2).outputs[1];
  graph.add_output("indices", graph.add_node(ops::Transpose{perm}, {indices}).output());
  return model_of(graph);
}

TEST(Evaluate, ComparesTheIndicesOfATopKAsSetsAlongItsAxis) {
  ListDataset dataset;
  dataset.add(Tensor::of<float>({1, 3, 2}, {1, 3, 2, 2, 3, 1}));
  for (const Ints& perm : {Ints{0, 1, 2}, Ints{0, 2, 1}}) {
    for (const auto& [k, agreement] : {std::pair(1, 0), {2, 50}, {3, 100}}) {
      const Evaluation result = score_model(ranking_model(k, false, perm), dataset,
                                            {.reference = compile(ranking_model(k, true, perm))});
      EXPECT_EQ(result.outputs.at(0).agreement, agreement) << "k = " << k;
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
      score_model(relu_model({{4, kClasses}}), labelled_scores(10), {.metrics = metrics});
  ASSERT_EQ(result.metrics.size(), 1U);
  EXPECT_EQ(result.metrics[0].value, 45);
}

TEST(Evaluate, HintsAtTheCausesOfAScoreNearChance) {
  Warnings warnings;
  score_model(relu_model({{1, kClasses}}), labelled_scores(20), {.observer = warnings.observer});
  EXPECT_EQ(warnings.text, "");
  score_model(relu_model({{1, kClasses}}), labelled_scores(20, 1), {.observer = warnings.observer});
  EXPECT_TRUE(warnings.mention("near chance") && warnings.mention("`label_offset`"));
}

TEST(Evaluate, ChanceIsThatOfTheChosenOutput) {
  Graph graph;
  Builder b(graph);
  const ValueId x = graph.add_input("a", {DType::kFloat32, Dims{1, kClasses}});
  graph.add_output("doubled", b.add(ops::Concat{1}, {x, x}));
  graph.add_output("scores", b.add(ops::Relu{}, {x}));
  Warnings warnings;
  score_model(model_of(graph), labelled_scores(20, 1),
              {.observer = warnings.observer, .scoring = {.output = 1}});
  EXPECT_TRUE(warnings.mention("near chance for 8 classes")) << warnings.text;
}

TEST(Evaluate, NamesTheSampleThatDoesNotFit) {
  ListDataset dataset = labelled_scores(5);
  dataset.add(random_tensor({kClasses + 1}, 1), 0);
  EXPECT_TRUE(refuses(
      [&] {
        score_model(relu_model({{1, kClasses}}), dataset);
      },
      {"sample 5", "[9]"}));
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
  const Evaluation result = score_model(quantizing_model(DType::kUInt8, true), dataset,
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
    EXPECT_EQ(score_model(quantizing_model(input, false), dataset, {.observer = warnings.observer})
                  .clipped_inputs,
              75);
    EXPECT_TRUE(warnings.mention("75.0% of the input values are clipped"));
  }
  EXPECT_FALSE(score_model(relu_model({{1, 4}}), dataset).clipped_inputs);
}

}  // namespace
}  // namespace octavo::testing
