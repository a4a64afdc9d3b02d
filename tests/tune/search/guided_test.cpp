#include "tune/search/guided.h"

#include <algorithm>

#include <filesystem>

#include "base/files/file.h"
#include "support/allocations.h"
#include "support/files.h"
#include "tune/bench.h"
#include "tune/evaluator/checkpoint.h"
#include "tune/search/changes.h"
#include "tune/search/classic.h"
#include "tune/search/successive_halving.h"

namespace octavo::tuning {
namespace {

using quant::LayerChoice;
using quant::Precision;

double sqnr_with_float(Bench& bench, const std::vector<size_t>& layers) {
  Choices choices = bench.space.start;
  for (const size_t i : layers)
    choices.layers.at(bench.space.layers[i].name).precision = Precision::kFloat32;
  return bench.evaluator.measure(choices, Weights::kFirst)[0].value;
}

std::vector<size_t> layers_at(Precision precision, const Search& search) {
  std::vector<size_t> found;
  for (size_t i = 0; i < search.space().layers.size(); ++i) {
    if (search.best().choices.layers.at(search.space().layers[i].name).precision == precision)
      found.push_back(i);
  }
  return found;
}

// The sum of dense layers on the same input, with weights of these sizes.
Graph parallel_layers(const Doubles& sizes) {
  testing::Sketch s;
  const ValueId x = s.input({4, 32});
  ValueId sum = x;
  for (const double size : sizes)
    sum = s(ops::Add{}, {sum, s(ops::MatMul{}, {x, s.random({32, 32}, -size, size)})});
  s.graph.add_output("y", sum);
  return s.graph;
}

TEST(Guided, P17RaisesTheCheaperOfTwoLayersThatWouldEachDo) {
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
    EXPECT_TRUE(all_met(bench.goals, search.best_reading()));
    EXPECT_DOUBLE_EQ(search.points().front().latency_ms, 0.051);
    EXPECT_DOUBLE_EQ(search.points()[search.chosen()].latency_ms, 0.053);
  }
}

TEST(Guided, TakesBackCheapLayersThatADearOneMadeUnnecessary) {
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

TEST(Guided, RaisesTo16BitsWhereThatIsQuicker) {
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
  EXPECT_TRUE(all_met(bench.goals, search.best_reading()));
}

TEST(Guided, GivesUpHeadroomWhereThatIsEnoughAndTakesMoreWhereThereIsRoom) {
  const auto tuned_span = [](int first, double more_decibels) {
    const auto adjust = [&](const Graph& graph, Choices& choices) {
      choices.layers[graph.nodes()[0].name].span = first;
    };
    Bench bench(parallel_layers({1}), {min_sqnr(0)}, {.adjust = adjust});
    bench.evaluator.price = [](size_t, const LayerChoice& choice) {
      return choice.precision != Precision::kInt8 ? 100 : 20 - choice.span;
    };
    bench.goals[0].limit = sqnr_with_float(bench, {}) + more_decibels;
    Search search(bench.evaluator, bench.space, bench.goals);
    guided_search(search, {});
    const std::vector<Change> changes = list_changes(bench.space, search.best());
    return changes.size() == 1 ? changes[0].kind + " " + changes[0].to : "";
  };
  EXPECT_EQ(tuned_span(8, 3), "headroom none");
  EXPECT_EQ(tuned_span(4, -20), "headroom span 8");
}

TEST(Guided, MendsRangesBeforeItRaisesAnything) {
  Bench plain(dense_chain(4), {min_sqnr(0)});
  const double sound = sqnr_with_float(plain, {});
  for (const float factor : {30.0F, 0.2F}) {
    const auto spoil = [&](const Graph&, Choices& choices) {
      for (auto& [name, tensor] : choices.tensors) tensor.high *= factor;
    };
    Bench bench(dense_chain(4), {min_sqnr(sound - 4)}, {.adjust = spoil});
    Search search(bench.evaluator, bench.space, bench.goals);
    guided_search(search, {});
    EXPECT_LT(search.points().front().reading[0].value, sound - 12);
    EXPECT_TRUE(all_met(bench.goals, search.best_reading()));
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
    Candidate draft{bench.space.start};
    for (size_t i = 0; i < in_float; ++i)
      draft.choices.layers.at(bench.space.layers[i].name).precision = Precision::kFloat32;
    search.record(label, draft, {{.value = decibels, .reference = 300, .forecast = {decibels, 1}}},
                  best);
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

TEST(Race, GivesTheMostSamplesToTheBestGainForTheCost) {
  Bench bench(parallel_layers({0.2, 1, 0.7, 0.1, 0.3}), {}, {.samples = 100});
  std::vector<Arm> entrants(5, {bench.space.start});
  for (size_t i = 0; i < entrants.size(); ++i)
    entrants[i].choices.layers.at(bench.space.layers[i].name).precision = Precision::kFloat32;
  entrants[1].cost = 1000;
  Search search(bench.evaluator, bench.space, bench.goals);
  const std::vector<Placing> placings = race(search, bench.space.start, entrants);
  EXPECT_EQ(placings[1].samples, 16);
  EXPECT_EQ(placings[2].samples, 64);
  // A layer's noise goes with the square of its weights.
  EXPECT_NEAR(placings[2].gain.value, 0.49 / 1.63, 0.05);
}

TEST(Search, P18TakesHundredsOfStepsInFlatMemoryAndSaysHowManyAreLeft) {
  constexpr uint64_t kCap = 1 << 18;
  Bench bench(dense_chain(100), {min_sqnr(190)}, {.samples = 8, .cache_bytes = kCap});
  Search search(bench.evaluator, bench.space, bench.goals);
  std::vector<size_t> heap;
  Doubles left;
  search.on_change = [&] {
    heap.push_back(testing::heap_bytes());
    left.push_back(search.expected());
    EXPECT_LE(bench.evaluator.cached_bytes(), kCap);
  };
  halving_search(search, bench.statistics, {.max_iterations = 1});
  EXPECT_EQ(search.candidates(), 201);
  EXPECT_GT(bench.evaluator.cached_bytes(), kCap / 2);
  EXPECT_LT(heap.back(), heap[heap.size() / 4] * 11 / 10);
  EXPECT_TRUE(std::ranges::is_sorted(left, std::greater()));
  EXPECT_EQ(std::pair(left.front(), left.back()), std::pair(200.0, 0.0));
}

struct Attempt {
  std::vector<std::string> labels;
  Choices best;
  int64_t pulses = 0;
};

// It is stopped at the given pulse, and goes on from the checkpoint if there is one.
Attempt attempt(const std::string& path, int64_t most_pulses) {
  Bench bench(dense_chain(8), {min_sqnr(65)});
  Attempt result;
  bench.check_progress = [&] {
    if (++result.pulses == most_pulses) throw Error(ErrorKind::kInterrupted, "stop");
  };
  Checkpoint checkpoint(bench.evaluator, 1, path);
  if (std::filesystem::exists(path)) checkpoint.load();
  Search search(checkpoint, bench.space, bench.goals);
  try {
    guided_search(search, {});
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kInterrupted);
  }
  checkpoint.save();
  for (const Point& point : search.points())
    result.labels.push_back(point.label + std::to_string(point.reading[0].value));
  result.best = search.best().choices;
  return result;
}

TEST(Checkpoint, P16AResumedSearchEndsAsAnUnbrokenOneDoesWithoutRepeatingItsWork) {
  const Attempt whole = attempt("", -1);
  ASSERT_GT(whole.labels.size(), 1);
  for (const int64_t tenths : {1, 5, 9}) {
    const testing::TempFolder folder;
    const Attempt first = attempt(folder.path("state"), whole.pulses * tenths / 10);
    const Attempt second = attempt(folder.path("state"), -1);
    EXPECT_EQ(second.labels, whole.labels);
    EXPECT_EQ(second.best.layers, whole.best.layers);
    EXPECT_EQ(second.best.tensors, whole.best.tensors);
    EXPECT_LT(first.pulses + second.pulses, whole.pulses * 5 / 4);
  }
}

TEST(Checkpoint, RefusesADamagedFileAndOneOfAnotherJob) {
  const testing::TempFolder folder;
  const std::string path = folder.path("state");
  attempt(path, 200);
  const std::string text(MappedFile(path).text());
  Bench bench(dense_chain(1), {});
  const auto refuses = [&](uint64_t job, const std::string& contents, std::string_view cause) {
    write_file(path, contents);
    return testing::refuses([&] { Checkpoint(bench.evaluator, job, path).load(); },
                            {path, cause, "`resume`"});
  };
  EXPECT_TRUE(refuses(2, text, "another model"));
  EXPECT_TRUE(refuses(1, text.substr(0, text.size() / 2), "damaged"));
  EXPECT_TRUE(refuses(1, text.substr(0, 28), "damaged"));
  EXPECT_TRUE(refuses(1, "", "not a checkpoint"));
}

}  // namespace
}  // namespace octavo::tuning
