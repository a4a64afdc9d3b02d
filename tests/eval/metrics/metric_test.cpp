#include "octavo/metric.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/strided_copy.h"
#include "eval/metrics/classification.h"
#include "support/checks.h"

namespace octavo {
namespace {

using testing::refuses;
using Scores = std::map<std::string, double>;

Tensor row(const Floats& values) { return Tensor::of({1, std::ssize(values)}, values); }

Scores score(const std::string& name, const std::vector<Outcome>& outcomes,
             const MetricOptions& options = {}) {
  const std::unique_ptr<Metric> metric = make_metric(name, options);
  for (const Outcome& outcome : outcomes) metric->add(outcome);
  Scores scores;
  for (const Score& entry : metric->scores()) scores[entry.name] = entry.value;
  return scores;
}

Outcome labelled(const Floats& scores, int64_t label) {
  return {.outputs = {row(scores)}, .truth = {label}};
}

Outcome compared(const Floats& output, const Floats& reference) {
  return {.outputs = {row(output)}, .reference = {row(reference)}};
}

TEST(Metric, SuggestsTheNameThatWasMeant) {
  EXPECT_TRUE(refuses([] { make_metric("mio"); }, {"did you mean 'miou'"}));
  EXPECT_TRUE(refuses([] { make_metric("top0"); }, {"'top0'"}));
  EXPECT_TRUE(refuses([] { make_metric("map", {.decoder = "yolo5"}); }, {"'yolov5'"}));
}

TEST(TopK, CountsLabelsAmongTheBest) {
  const std::vector<Outcome> outcomes = {labelled({1, 3, 2}, 1), labelled({1, 3, 2}, 2),
                                         labelled({1, 3, 2}, 0), labelled({5, 5, 5}, 1)};
  EXPECT_EQ(score("top1", outcomes), (Scores{{"top1", 25}}));
  EXPECT_EQ(score("top2", outcomes), (Scores{{"top2", 75}}));
  EXPECT_EQ(score("top5", outcomes), Scores{});
  EXPECT_EQ(top_classes(row({NAN, 1, 2, 2}), 9), (Ints{2, 3, 1, 0}));
  EXPECT_EQ(score("top1", {{.outputs = {Tensor::scalar(4)}, .truth = {4}}}).at("top1"), 100);
}

TEST(TopK, RefusesALabelOutOfRangeOrNone) {
  EXPECT_TRUE(refuses([] { score("top1", {labelled({1, 2}, 2)}); }, {"label 2", "0 to 1"}));
  EXPECT_TRUE(refuses([] { score("top1", {labelled({1, 2}, -1)}); }, {"`label_offset`"}));
  EXPECT_TRUE(refuses([] { score("top1", {{.outputs = {row({1, 2})}}}); }, {"label"}));
}

TEST(MeanError, AveragesOverElements) {
  const std::vector<Outcome> outcomes = {{0, {row({1, 2})}, {}, {.target = row({1, 5})}},
                                         {1, {row({0, 0})}, {}, {.target = row({-4, 0})}}};
  EXPECT_EQ(score("mae", outcomes).at("mae"), 1.75);
  EXPECT_EQ(score("rmse", outcomes).at("rmse"), 2.5);
  EXPECT_FALSE(make_metric("mae")->higher_is_better());
  EXPECT_TRUE(refuses([] { score("mae", {labelled({1, 2}, 0)}); }, {"[1,2]"}));
}

TEST(Reference, GivesAgreementCosineAndSqnr) {
  const std::vector<Outcome> outcomes = {compared({4, 3}, {3, 4}), compared({5, 12}, {5, 12})};
  EXPECT_EQ(score("agreement", outcomes).at("agreement"), 50);
  EXPECT_DOUBLE_EQ(score("cosine", outcomes).at("cosine"), 0.98);
  // The references are 1 and 4 away from their mean of (4, 8), and the errors are 1 and 1.
  EXPECT_NEAR(score("sqnr", outcomes).at("sqnr_db"), 10 * std::log10(2 * (1 + 16) / 2), 1e-4);
}

TEST(Reference, SqnrIsAlwaysANumberAndOfTheWorstOutput) {
  EXPECT_EQ(score("sqnr", {compared({0, -INFINITY}, {0, -INFINITY})}).at("sqnr_db"), 200);
  EXPECT_EQ(score("sqnr", {compared({1, NAN}, {1, 2})}).at("sqnr_db"), -200);
  const Outcome two{0, {row({600}), row({9})}, {row({600}), row({10})}};
  EXPECT_DOUBLE_EQ(score("sqnr", {two}).at("sqnr_db"), 20);
  EXPECT_EQ(score("sqnr", {compared({1, 2}, {1})}).at("sqnr_db"), 0) << "all of it is lost";
  const Tensor map(DType::kFloat32, {1, 2, 3});
  EXPECT_EQ(score("agreement", {{0, {map}, {map}}}), Scores{});
}

TEST(Metric, ScoresDoNotDependOnOrder) {
  std::vector<Outcome> outcomes;
  for (int i = 0; i < 50; ++i) {
    const Tensor reference = testing::random_tensor({1, 9}, i, 0, std::pow(1.3, i));
    outcomes.push_back(
        {i, {testing::random_tensor({1, 9}, 99 + i)}, {reference}, {0, {}, reference}});
  }
  const std::vector<Outcome> reversed(outcomes.rbegin(), outcomes.rend());
  for (const char* name : {"mae", "rmse", "cosine", "sqnr"}) {
    EXPECT_EQ(score(name, outcomes), score(name, reversed)) << name;
  }
}

TEST(MeanIou, ScoresAtTheMasksResolution) {
  // Of three classes, 0 wins on the left and 1 on the right, in both rows.
  const Tensor scores = Tensor::of<float>({1, 3, 2, 2}, {1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 0, 0});
  const Annotation truth{.target = Tensor::of<uint8_t>({4, 4}, {0, 0, 0, 1, 0, 0, 0, 1,  //
                                                                0, 0, 0, 1, 255, 255, 255, 255})};
  const Tensor labels = Tensor::of<int64_t>({1, 2, 2}, {0, 1, 0, 1});
  for (const Tensor& output : {scores, transposed(scores, {0, 2, 3, 1}), labels}) {
    const Scores result = score("miou", {{0, {output}, {}, truth}});
    EXPECT_DOUBLE_EQ(result.at("miou"), 100 * (6.0 / 9 + 3.0 / 6) / 2);
    EXPECT_EQ(result.at("pixel_accuracy"), 75);
  }
  const Annotation beyond{.target = Tensor::of<uint8_t>({1, 1}, {3})};
  EXPECT_TRUE(refuses([&] { score("miou", {{0, {scores}, {}, beyond}}); }, {"label 3"}));
}

TEST(MeanIou, IgnoresTheMasksOwnLabelForAnOutputWithOneChannel) {
  // Only the pixel with the label 2 is wrong.
  const Tensor foreground = Tensor::of<float>({1, 1, 1, 5}, {-3, 3, -3, 3, 3});
  const Annotation truth{.target = Tensor::of<uint8_t>({1, 5}, {0, 1, 2, 3, 255})};
  const auto accuracy_without = [&](int64_t label) {
    return score("miou", {{0, {foreground}, {}, truth}}, {.ignore_label = label})
        .at("pixel_accuracy");
  };
  EXPECT_EQ(accuracy_without(2), 100);
  EXPECT_EQ(accuracy_without(1), 75);
  EXPECT_EQ(accuracy_without(255), 80);
}

TEST(MeanIou, LeavesOutWhatWasCroppedAway) {
  const Tensor foreground = Tensor::of<float>({1, 1, 1, 2}, {-3, 3});
  const Annotation truth{.target = Tensor::of<uint8_t>({1, 4}, {255, 0, 255, 0})};
  EXPECT_EQ(score("miou", {{0, {foreground}, {}, truth, {4, 1, 2, 1, 1, 1, -1, 0}}}).at("miou"),
            100);
}

// Rows of left, top, right, bottom, score and class, in an image that is the input.
Outcome detected(int64_t index, Floats rows, std::vector<LabelledBox> truth) {
  rows.resize(300 * 6);
  for (size_t i = 2; i < rows.size(); i += 6) rows[i] = std::max(rows[i], 9.0F);
  return {index,
          {Tensor::of({1, 300, 6}, rows)},
          {},
          {.boxes = std::move(truth)},
          {128, 128, 128, 128}};
}

TEST(MeanAveragePrecision, InterpolatesPrecisionAndExcusesCrowds) {
  // Ranked: inside the crowd, wrong, right at an overlap of 0.72; and one object is missed.
  const Scores scores = score(
      "map", {detected(0, {70, 70, 80, 80, 0.9, 0, 0, 0, 50, 36, 0.7, 0},
                       {{{0, 0, 50, 50}, 0}, {{60, 60, 60, 60}, 0, true}}),
              detected(1, {90, 90, 99, 99, 0.8, 0, 0, 0, 9, 9, 0.6, 5}, {{{0, 0, 9, 9}, 0}})});
  const double at_half = 100 * 0.5 * 51 / 101;
  EXPECT_DOUBLE_EQ(scores.at("map50"), at_half);
  EXPECT_EQ(scores.at("map75"), 0);
  EXPECT_DOUBLE_EQ(scores.at("map"), at_half / 2);
}

}  // namespace
}  // namespace octavo
