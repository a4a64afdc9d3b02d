#include "tune/search/guided.h"

#include <algorithm>

#include "tune/bench.h"
#include "tune/search/search.h"

namespace octavo::tuning {
namespace {

using quant::LayerChoice;
using quant::Precision;

double sqnr_with_float(Bench& bench, const std::vector<size_t>& layers) {
  Choices choices = bench.space.start;
  for (const size_t i : layers)
    choices.layers.at(bench.space.layers[i].name).precision = Precision::kFloat32;
  return bench.evaluator.measure(choices, Weights::kInitial)[0].value;
}

std::vector<size_t> layers_at(Precision precision, const Search& search) {
  std::vector<size_t> found;
  for (size_t i = 0; i < search.space().layers.size(); ++i) {
    if (search.best().choices.layers.at(search.space().layers[i].name).precision == precision)
      found.push_back(i);
  }
  return found;
}

TEST(Guided, P17UpgradesTheCheaperOfTwoLayersThatWouldEachDo) {
  for (const size_t cheap : {0, 1}) {
    Bench bench(parallel_layers({1, 1}), {min_sqnr(0)});
    bench.evaluator.price = [&](size_t layer, const LayerChoice& choice) {
      const double slowdown = choice.precision != Precision::kInt8 ? 3 : 1;
      return (layer == cheap ? 1 : 50) * slowdown;
    };
    bench.goals[0].limit = std::min(sqnr_with_float(bench, {0}), sqnr_with_float(bench, {1})) - 0.5;
    ASSERT_LT(sqnr_with_float(bench, {}), bench.goals[0].limit - 2);
    Search search(bench.evaluator, bench.space, bench.goals);
    guided_search(search, {.may_change_headroom = false});
    EXPECT_EQ(layers_at(Precision::kFloat32, search), std::vector{cheap});
    EXPECT_TRUE(all_met(bench.goals, search.best_scores()));
    EXPECT_DOUBLE_EQ(search.points().front().latency_ms, 0.051);
    EXPECT_DOUBLE_EQ(search.points()[search.chosen()].latency_ms, 0.053);
  }
}

TEST(Guided, DowngradesCheapLayersThatACostlyOneMadeUnnecessary) {
  Bench bench(parallel_layers({0.5, 1, 0.4}), {min_sqnr(0)});
  bench.evaluator.price = [](size_t layer, const LayerChoice& choice) {
    return choice.precision == Precision::kInt8 ? 1 : layer == 1 ? 50 : 4;
  };
  bench.goals[0].limit = sqnr_with_float(bench, {1}) - 1;
  ASSERT_LT(sqnr_with_float(bench, {0, 2}), bench.goals[0].limit);
  Search search(bench.evaluator, bench.space, bench.goals);
  guided_search(search, {.may_change_headroom = false});
  EXPECT_EQ(search.points().at(1).label, "3 layers in float");
  EXPECT_EQ(layers_at(Precision::kFloat32, search), std::vector<size_t>{1});
}

TEST(Guided, UpgradesTo16BitsWhereThatIsQuicker) {
  Bench bench(parallel_layers({1, 1}), {min_sqnr(70)});
  bench.evaluator.price = [](size_t layer, const LayerChoice& choice) {
    return choice.precision == Precision::kInt8      ? 1
           : choice.precision == Precision::kFloat32 ? 3
                                                     : 2 + 2 * layer;
  };
  Search search(bench.evaluator, bench.space, bench.goals);
  guided_search(search, {{Precision::kFloat32, Precision::kInt16}});
  EXPECT_EQ(layers_at(Precision::kInt16, search), std::vector<size_t>{0});
  EXPECT_EQ(layers_at(Precision::kFloat32, search), std::vector<size_t>{1});
  EXPECT_TRUE(all_met(bench.goals, search.best_scores()));
}

TEST(Guided, GivesUpHeadroomWhereThatIsEnoughAndTakesMoreWhereThereIsRoom) {
  const auto tuned_depth = [](int first, double more_decibels) {
    const auto adjust = [&](const Graph& graph, Choices& choices) {
      choices.layers[graph.nodes()[0].name].int16_depth = first;
    };
    Bench bench(parallel_layers({1}), {min_sqnr(0)}, {.adjust = adjust});
    bench.evaluator.price = [](size_t, const LayerChoice& choice) {
      return choice.precision != Precision::kInt8 ? 100 : 20 - choice.int16_depth;
    };
    bench.goals[0].limit = sqnr_with_float(bench, {}) + more_decibels;
    Search search(bench.evaluator, bench.space, bench.goals);
    guided_search(search, {});
    const std::vector<TuneChange> changes = list_changes(bench.space, search.best());
    return changes.size() == 1 ? changes[0].kind + " " + changes[0].to : "";
  };
  EXPECT_EQ(tuned_depth(8, 3), "headroom none");
  EXPECT_EQ(tuned_depth(4, -20), "headroom span 8");
}

TEST(Guided, MendsRangesBeforeItUpgradesAnything) {
  Bench plain(dense_chain(4), {min_sqnr(0)});
  const double sound = sqnr_with_float(plain, {});
  for (const float factor : {30.0F, 0.2F}) {
    const auto spoil = [&](const Graph&, Choices& choices) {
      for (auto& [name, tensor] : choices.tensors) tensor.high *= factor;
    };
    Bench bench(dense_chain(4), {min_sqnr(sound - 4)}, {.adjust = spoil});
    Search search(bench.evaluator, bench.space, bench.goals);
    guided_search(search, {});
    EXPECT_LT(search.points().front().scores[0].value, sound - 12);
    EXPECT_TRUE(all_met(bench.goals, search.best_scores()));
    EXPECT_EQ(layers_at(Precision::kInt8, search).size(), 4);
  }
}

TEST(Guided, LeavesAModelThatIsWithinItsBudgetAlone) {
  Bench bench(dense_chain(4), {min_sqnr(10)});
  Search search(bench.evaluator, bench.space, bench.goals);
  guided_search(search, {});
  EXPECT_EQ(search.candidates(), 1);
  EXPECT_TRUE(list_changes(bench.space, search.best()).empty());
}

TEST(Guided, NamesTheFastestModelThatOnlyTheMarginRuledOut) {
  Bench bench(dense_chain(4), {min_sqnr(30)});
  Search search(bench.evaluator, bench.space, bench.goals);
  const auto add = [&](const std::string& label, size_t in_float, double decibels, bool best) {
    Candidate candidate{bench.space.start};
    for (size_t i = 0; i < in_float; ++i)
      candidate.choices.layers.at(bench.space.layers[i].name).precision = Precision::kFloat32;
    search.record(label, candidate,
                  {{.value = decibels, .reference = 300, .forecast = {decibels, 1}}}, best);
  };
  EXPECT_EQ(lost_to_margin(search), nullptr);
  add("over", 0, 29, false);
  add("safe", 0, 35, false);
  add("narrow, but no faster", 4, 30.5, false);
  add("best", 4, 40, true);
  EXPECT_EQ(lost_to_margin(search), nullptr);
  add("narrow", 2, 30.5, false);
  add("narrow and fastest", 1, 30.1, false);
  add("narrow again", 3, 31, false);
  ASSERT_NE(lost_to_margin(search), nullptr);
  EXPECT_EQ(lost_to_margin(search)->label, "narrow and fastest");
}

}  // namespace
}  // namespace octavo::tuning
