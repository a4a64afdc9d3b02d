#include "tune/search/baselines.h"

#include <gtest/gtest.h>

#include "tune/search/search.h"

namespace octavo::tuning {
namespace {

using quant::Range;
using quant::Scheme;

constexpr double kFloatScore = 76;

Goal one_point() { return {Goal::Kind::kMaxDrop, 1}; }
Goal perfection() { return {Goal::Kind::kTargetAccuracy, 100}; }

// Gives the scores that it is told to, and notes what it was asked about.
struct Script : Evaluator {
  int64_t samples() const override { return 10; }
  int64_t output_size() override { return 1; }
  void focus(const Choices& /*base*/) override {}
  Doubles noise(const Choices& /*choices*/, Weights /*weights*/, int64_t /*count*/) override {
    return {};
  }
  std::vector<Doubles> layer_costs(const std::vector<Choices>& /*variants*/) override { return {}; }
  double latency_ms(const Choices& /*choices*/) override {
    return static_cast<double>(asked.size());
  }

  std::vector<std::vector<LocalError>> local_errors(const std::vector<Choices>& /*variants*/,
                                                    int64_t /*count*/) override {
    return {{{0, 0.01}, {0, 0.05}, {0, 0.03}}};
  }

  Scores measure(const Choices& choices, Weights /*weights*/) override {
    asked.push_back(choices);
    return {{scores.at(asked.size() - 1), kFloatScore}};
  }

  Doubles scores;
  std::vector<Choices> asked;
};

// The layers "a", "b" and so on all read "x".
SearchSpace layers_on_one_tensor(size_t layers) {
  SearchSpace space{.groups = {{"x"}}};
  space.start.tensors["x"] = {0, 8};
  for (std::string name = "a"; space.layers.size() < layers; ++name[0]) {
    space.layers.push_back({name, 0, 2});
    space.start.layers[name];
  }
  return space;
}

struct ScriptedSearch {
  ScriptedSearch(const std::vector<Floats>& samples, size_t layers, Goal goal, Doubles scores)
      : space(layers_on_one_tensor(layers)),
        statistics{std::ssize(samples), space.groups},
        goals{std::move(goal)} {
    script.scores = std::move(scores);
    quant::TensorStatistics& x = statistics.tensors["x"] = quant::TensorStatistics(1);
    const kernels::Kernels& kernels = kernels_for(best_isa());
    for (const Floats& sample : samples)
      x.add(kernels, sample, kernels.extremes(sample.data(), std::ssize(sample)));
  }

  Range tried(size_t candidate) const {
    const quant::TensorChoice& x = script.asked.at(candidate).tensors.at("x");
    return {x.low, x.high};
  }

  std::string in_float() const {
    std::string names;
    for (const auto& [name, layer] : search.best().choices.layers)
      names += layer.precision == quant::Precision::kFloat32 ? name : "";
    return names;
  }

  Script script;
  SearchSpace space;
  quant::Statistics statistics;
  std::vector<Goal> goals;
  Search search{script, space, goals};
};

// Ten samples' extremes, with an outlier at each end.
std::vector<Floats> extremes() {
  return {{-9, 3},   {-3, 3.5},   {-2.5, 4}, {-2, 4.2}, {-1.5, 4.5},
          {-1.2, 5}, {-1.1, 5.5}, {-1, 6},   {-0.8, 7}, {-0.5, 30}};
}

// Bins of width 2 over [0, 8] with the counts 6, 2, 1 and 1, whose average is 2.4.
std::vector<Floats> skewed() { return {{1, 1, 1, 1, 1, 1, 3, 3, 5, 7}}; }

TEST(Sweep, TrimsSamplesAtEachThreshold) {
  ScriptedSearch c(extremes(), 1, one_point(), Doubles(6, 76));
  sweep_search(c.search, c.statistics, {.step = 10, .boundary = 50});
  ASSERT_EQ(c.script.asked.size(), 6) << "it never stops early";
  EXPECT_EQ(c.tried(0), (Range{-9, 30}));
  EXPECT_EQ(c.tried(1), (Range{-3, 7}));
  EXPECT_EQ(c.tried(2), (Range{-2.5, 6}));
  EXPECT_EQ(c.tried(5), (Range{-1.2F, 4.5}));
}

TEST(Sweep, HasElevenCandidatesAndFavoursTheHigherThresholdInATie) {
  ScriptedSearch c(extremes(), 1, one_point(), {74, 75, 75.2, 75.1, 75.2, 70, 70, 70, 70, 70, 70});
  sweep_search(c.search, c.statistics, {});
  ASSERT_EQ(c.search.points().size(), 11);
  EXPECT_EQ(c.tried(1), (Range{-3, 7}));
  EXPECT_EQ(c.search.points()[c.search.chosen()].label, "threshold 99%");
  EXPECT_EQ(c.search.points()[10].label, "threshold 95%");
  EXPECT_EQ(c.search.points()[10].latency_ms, 11);
  EXPECT_EQ(c.in_float(), "");
}

TEST(Sweep, ReturnsLayersWorstFirstAndKeepsThoseThatDidNotHelp) {
  ScriptedSearch c(extremes(), 3, one_point(), {75, 74, 75.5});
  sweep_search(c.search, c.statistics, {.boundary = 100});
  EXPECT_EQ(c.script.asked.size(), 3);
  EXPECT_EQ(c.search.points()[1].label, "b in float too");
  EXPECT_EQ(c.in_float(), "bc");
  EXPECT_EQ(list_changes(c.space, c.search.best())[0].reason, "its NRMSD is 5%");
}

TEST(Sweep, KeepsTheBestWhenTheLayersRunOut) {
  ScriptedSearch c(extremes(), 3, perfection(), {70, 74, 73, 72});
  sweep_search(c.search, c.statistics, {.boundary = 100});
  EXPECT_EQ(c.script.asked.size(), 4);
  EXPECT_EQ(c.in_float(), "b");
}

TEST(Halving, ClosesInOnTheAverageOrOnZero) {
  Range range{0, 8};
  for (const Range expected : {Range{1.2, 5.2}, Range{1.8, 3.8}, Range{2.1, 3.1}}) {
    range = halved(range, 2.4, Scheme::kAsymmetric);
    EXPECT_FLOAT_EQ(range.low, expected.low);
    EXPECT_FLOAT_EQ(range.high, expected.high);
  }
  EXPECT_EQ(halved({0, 8}, 2.4, Scheme::kSymmetric), (Range{-4, 4}));
  EXPECT_EQ(halved({-4, 4}, 2.4, Scheme::kPowerOfTwo), (Range{-2, 2}));
  EXPECT_EQ(halved({0, 8}, 2.4, Scheme::kSymmetricUInt8), (Range{0, 4})) << "it stays unsigned";
  EXPECT_EQ(halved({-1, 8}, 2.4, Scheme::kSymmetricUInt8), (Range{-4, 4}));
}

TEST(Halving, HalvesTheLastRangeTriedAndKeepsTheBest) {
  ScriptedSearch c(skewed(), 1, perfection(), {70, 72, 69, 71, 72});
  halving_search(c.search, c.statistics, {});
  // The histogram's bins are 2% wide.
  for (const auto& [candidate, high] : {std::pair(1, 5.2), {2, 3.8}, {3, 3.1}, {4, 5.2}})
    EXPECT_NEAR(c.tried(candidate).high, high, 0.03);
  ASSERT_EQ(c.script.asked.size(), 5) << "a tie ends the visit to the weights";
  EXPECT_EQ(c.script.asked[4].layers.at("a").weight_limit, 1);
  const std::vector<TuneChange> changes = list_changes(c.space, c.search.best());
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0].name + changes[0].from, "x[0, 8]");
  EXPECT_EQ(c.search.best().choices.tensors, c.script.asked[1].tensors);
}

TEST(Halving, LeavesATensorAfterALargeDrop) {
  ScriptedSearch c(skewed(), 1, perfection(), {70, 65, 64.9, 71, 73});
  halving_search(c.search, c.statistics, {.max_iterations = 2, .drop_to_skip = 5});
  EXPECT_EQ(c.search.best().choices.layers.at("a").weight_limit, 0.5);

  ScriptedSearch strict(skewed(), 1, perfection(), {70, 65, 65});
  halving_search(strict.search, strict.statistics, {.drop_to_skip = 4});
  EXPECT_EQ(strict.script.asked.size(), 3);
  EXPECT_EQ(strict.search.chosen(), 0);
}

TEST(Halving, StopsBeforeTheNextTensorOnceTheTargetIsReached) {
  ScriptedSearch c(skewed(), 3, perfection(), {99, 100, 100});
  halving_search(c.search, c.statistics, {});
  EXPECT_EQ(c.script.asked.size(), 3);
}

}  // namespace
}  // namespace octavo::tuning
