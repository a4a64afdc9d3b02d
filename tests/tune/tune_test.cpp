#include "octavo/tune.h"

#include <algorithm>
#include <filesystem>

#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "quant/samples/holdout.h"
#include "support/checks.h"
#include "support/files.h"
#include "support/models.h"
#include "support/sketch.h"
#include "tune/tune_samples.h"

namespace octavo::testing {
namespace {

Model classifier(int64_t batch = 1) {
  Sketch s;
  ValueId x = s.input({batch, 24});
  for (int i = 0; i < 3; ++i) x = s(ops::Relu{}, {s(ops::MatMul{}, {x, s.random({24, 24})})});
  s.graph.add_output("y", s(ops::MatMul{}, {x, s.random({24, 10})}));
  return model_of(s.graph);
}

// The right answer is the float model's own.
ListDataset samples_for(const Model& model, int count, bool labelled = true) {
  ListDataset data;
  InferRequest request(compile(model, {.threads = 1}));
  for (int i = 0; i < count; ++i) {
    data.add(random_tensor({1, 24}, 500 + i));
    const Floats scores = to_floats(request.run_sample(data.samples.back())[0]);
    if (labelled)
      data.samples.back().truth.label = std::ranges::max_element(scores) - scores.begin();
  }
  return data;
}

TuneOptions on_one_thread(TuneOptions options) {
  options.quantize.engine.threads = 1;
  return options;
}

std::string mark_of(const TuneResult& result) {
  return graph_of(result.quantized.model).metadata.at("octavo.tuning");
}

TEST(Tune, P19ReportsExactlyTheScoresOfTheWrittenModel) {
  for (const auto& [strategy, file, batch] : {std::tuple("guided", "m.onnx", 1),
                                              {"guided", "m.oct", 7},
                                              {"sweep", "m.oct", 1},
                                              {"halving", "m.onnx", 1}}) {
    const Model model = classifier(batch);
    const ListDataset data = samples_for(model, 101);
    const TuneResult result =
        tune(model, data, on_one_thread({.min_sqnr_db = 44, .strategy = strategy}));
    EXPECT_GT(result.candidates, 5) << strategy;
    const TempFolder folder;
    result.quantized.model.save(folder.path(file));
    const CompiledModel written = compile(read_model(folder.path(file)), {.threads = 1});
    const auto score_on = [&](const Ints& indices) {
      return evaluate(written, *view_of(data, indices),
                      {.reference = compile(model, {.threads = 1})});
    };
    const Evaluation held_out = score_on(result.quantized.held_out_indices);
    EXPECT_EQ(result.verdicts.at(0).measured, held_out.sqnr_db);
    EXPECT_EQ(result.quantized.evaluation.metrics.size(), 2);
    EXPECT_EQ(result.quantized.evaluation.metrics.at(0).value, held_out.metrics.at(0).value);
    EXPECT_EQ(std::ranges::find(result.points, true, &TunePoint::chosen)->value,
              score_on(result.search_indices).sqnr_db);
  }
}

TEST(Tune, KeepsTheHeldOutSamplesFromTheSearch) {
  const Model model = classifier();
  ListDataset data = samples_for(model, 100);
  const TuneOptions options = on_one_thread({.max_drop = 0, .holdout = 30, .strategy = "halving"});
  const TuneResult honest = tune(model, data, options);
  Ints all = honest.search_indices;
  all.insert(all.end(), honest.quantized.held_out_indices.begin(),
             honest.quantized.held_out_indices.end());
  std::ranges::sort(all);
  EXPECT_EQ(all, iota(100));
  EXPECT_EQ(honest.quantized.held_out_samples, 30);

  for (const int64_t index : honest.quantized.held_out_indices) data.samples[index].truth.label = 3;
  const TuneResult misled = tune(model, data, options);
  EXPECT_EQ(misled.quantized.recipe.to_yaml(), honest.quantized.recipe.to_yaml());
  EXPECT_EQ(misled.search_reference, 100);
  EXPECT_LT(misled.quantized.evaluation.reference_metrics.at(0).value, 90);
}

TEST(Tune, CalibratesOnATrainingSplitAndHoldsOutTheOtherSamples) {
  struct SplitDataset : ListDataset {
    DatasetInfo info() const override { return {.training_samples = training}; }
    int64_t training = 0;
  } data;
  data.samples = samples_for(classifier(), 100).samples;
  for (const auto& [training, calibrating, held_out] : {std::tuple(80, 64, 20), {10, 10, 50}}) {
    data.training = training;
    const SampleSplit split = split_for_tuning(data, on_one_thread({}), {});
    ASSERT_EQ(std::ssize(split.calibration), calibrating);
    ASSERT_EQ(std::ssize(split.held_out), held_out);
    EXPECT_LT(std::ranges::max(split.calibration), training);
    EXPECT_GE(std::ranges::min(split.held_out), training);
  }
}

TEST(Tune, TheDefaultMetricsScoreTheChosenOutput) {
  Sketch s;
  const ValueId x = s.input({1, 24});
  const ValueId scores = s(ops::MatMul{}, {x, s.random({24, 10})});
  Graph alone = s.graph;
  alone.add_output("y", scores);
  s.graph.add_output("negated", s(ops::Neg{}, {scores}));
  s.graph.add_output("y", scores);
  const TuneResult result =
      tune(model_of(s.graph), samples_for(model_of(alone), 40),
           on_one_thread({.quantize = {.scoring = {.output = 1}}, .max_drop = 20}));
  EXPECT_EQ(result.search_reference, 100);
  EXPECT_EQ(result.quantized.evaluation.reference_metrics.at(0).value, 100);
}

TEST(Tune, ItsRecipeGivesTheSameModelAgain) {
  const Model model = classifier();
  const ListDataset data = samples_for(model, 100, false);
  for (const char* strategy : {"guided", "sweep", "halving"}) {
    const TuneResult result =
        tune(model, data, on_one_thread({.min_sqnr_db = 44, .strategy = strategy}));
    const TempFolder folder;
    result.quantized.recipe.save(folder.path("r.yaml"));
    const QuantizeOptions again{
        .samples = 50, .engine = {.threads = 1}, .recipe = read_recipe(folder.path("r.yaml"))};
    const std::vector<Tensor> x = {random_tensor({1, 24}, 1)};
    EXPECT_TRUE(
        near(run(quantize(model, data, again).model, x)[0], run(result.quantized.model, x)[0], 0));
    const TuneResult retuned =
        tune(model, data, {.quantize = again, .min_sqnr_db = 0, .strategy = "halving"});
    EXPECT_EQ(retuned.verdicts.at(0).measured, result.verdicts.at(0).measured) << strategy;
  }
}

TEST(Tune, P16AnInterruptedSearchGivesItsBestAndGoesOn) {
  const Model model = classifier();
  const ListDataset data = samples_for(model, 60);
  const TempFolder folder;
  TuneOptions options =
      on_one_thread({.min_sqnr_db = 300, .strategy = "halving", .acc_drop_skip = 1000});
  const TuneResult whole = tune(model, data, options);
  EXPECT_EQ(mark_of(whole), "over budget");

  std::vector<TuneStatus> statuses;
  options.checkpoint = folder.path("state");
  options.on_status = [&](const TuneStatus& status) { statuses.push_back(status); };
  options.quantize.observer.progress = [&](std::string_view, int64_t, int64_t) {
    return statuses.empty() || statuses.back().candidates < 15;
  };
  const TuneResult part = tune(model, data, options);
  EXPECT_EQ(part.end, TuneEnd::kInterrupted);
  EXPECT_EQ(part.candidates, 15);
  EXPECT_EQ(mark_of(part), "over budget; the search was interrupted");
  EXPECT_EQ(statuses.back().best.value, part.points.back().value);
  EXPECT_GT(statuses.back().seconds_left, 0);

  options.quantize.observer = {};
  options.resume = true;
  EXPECT_TRUE(refuses([&] { tune(model, samples_for(model, 61), options); }, {"other samples"}));
  const TuneResult rest = tune(model, data, options);
  EXPECT_EQ(rest.end, TuneEnd::kFinished);
  EXPECT_EQ(rest.quantized.recipe.to_yaml(), whole.quantized.recipe.to_yaml());
  EXPECT_LT(rest.passes, 0.7 * whole.passes);
  EXPECT_FALSE(std::filesystem::exists(options.checkpoint));
}

TEST(Tune, P16GivesAModelHoweverShortTheTime) {
  const Model model = classifier();
  Warnings warnings;
  const TuneResult result = tune(model, samples_for(model, 60),
                                 {.quantize = {.observer = warnings.observer},
                                  .min_sqnr_db = 300,
                                  .time_limit_seconds = 1e-9});
  EXPECT_EQ(mark_of(result), "over budget; the search ran out of time");
  EXPECT_EQ(result.quantized.int8_share, 100);
  EXPECT_GT(result.verdicts.at(0).measured, 20);
  EXPECT_TRUE(warnings.mention("too short"));
}

TEST(Tune, MeetsSeveralGoalsAndTakesRelativeDropsOfErrors) {
  const Model model = classifier();
  ListDataset data = samples_for(model, 80, false);
  for (Sample& sample : data.samples) {
    sample.truth.target = run(model, {sample.inputs[0].tensor})[0];
    for (float& value : sample.truth.target.values<float>()) value += 0.1F;
  }
  const MetricFactory rmse = [] { return make_metric("rmse"); };
  const TuneResult result =
      tune(model, data,
           on_one_thread({.quantize = {.metrics = {{rmse}}}, .max_drop = 2, .min_agreement = 90}));
  ASSERT_EQ(result.verdicts.size(), 2);
  const Evaluation& scores = result.quantized.evaluation;
  EXPECT_TRUE(result.verdicts[0].relative);
  EXPECT_NEAR(result.verdicts[0].measured,
              100 * (scores.metrics[0].value / scores.reference_metrics[0].value - 1), 1e-9);
  EXPECT_EQ(result.verdicts[1].measured, scores.agreement);
  EXPECT_FALSE(result.points.front().within_budget);
  EXPECT_TRUE(std::ranges::find(result.points, true, &TunePoint::chosen)->within_budget);
}

TEST(Tune, RefusesWhatItCannotDo) {
  const Model model = classifier();
  const ListDataset data = samples_for(model, 10, false);
  const auto refused = [&](const TuneOptions& options, std::string_view cause) {
    return refuses([&] { tune(model, data, options); }, {cause});
  };
  EXPECT_TRUE(refused({}, "`min_agreement` or `min_sqnr`"));
  EXPECT_TRUE(refused({.max_drop = -1}, "`max_drop` is -1"));
  EXPECT_TRUE(refused({.min_sqnr_db = 1, .holdout = 10}, "from 1 to 9"));
  EXPECT_TRUE(refused({.strategy = "swep"}, "did you mean 'sweep'"));
  EXPECT_TRUE(refused({.threshold_step = 0}, "`threshold_step` is 0"));
  EXPECT_TRUE(refused({.threshold_boundary = 101}, "`threshold_boundary` is 101"));
  EXPECT_TRUE(refuses([&] { tune(model, samples_for(model, 1), {}); }, {"at least 2 samples"}));
}

}  // namespace
}  // namespace octavo::testing
