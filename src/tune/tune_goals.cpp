#include "tune/tune_goals.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "eval/metric_factories.h"
#include "eval/metrics/classification.h"
#include "eval/verdict/verdict.h"

namespace octavo {
namespace {

using tuning::Folding;
using tuning::Goal;

constexpr double kDefaultDrop = 1;
constexpr double kHuge = 1e300;

bool needs_labels(const TuneOptions& options) {
  return options.max_drop || options.target_accuracy ||
         (!options.min_agreement && !options.min_sqnr_db);
}

void check_bounds(std::optional<double> value, std::string_view option, double min, double max,
                  std::string_view bounds) {
  if (value && !(*value >= min && *value <= max))
    fail("`{}` is {:g}, but it must be {}", option, *value, bounds);
}

MetricFactory main_metric(const CalibratedModel& model, const Dataset& dataset) {
  const auto& metrics = model.comparison.options.metrics;
  if (metrics && !metrics->empty()) return metrics->front();
  if (metrics) {
    fail(
        "the labels do not suit this model, so its accuracy cannot be measured; set the goal with "
        "`min_agreement` or `min_sqnr`");
  }
  const MetricOptions& scoring = model.comparison.options.scoring;
  return built_in_metrics(default_metrics(dataset.label_kind()), scoring).at(0);
}

}  // namespace

void check_tune_options(const TuneOptions& options, const Dataset& dataset) {
  const Strings strategies = {"guided", "sweep", "halving"};
  if (std::ranges::count(strategies, options.strategy) == 0) {
    fail("'{}' is not a strategy; they are: {}{}", options.strategy, join(strategies, ", "),
         suggestion(options.strategy, strategies));
  }
  if (!options.raise_to.empty() && options.raise_to != "int16" && options.raise_to != "fp32")
    fail("`raise_to` is '{}', but it must be int16 or fp32", options.raise_to);
  check_bounds(options.max_drop, "max_drop", 0, kHuge, "0 or more");
  check_bounds(options.target_accuracy, "target_accuracy", -kHuge, kHuge, "finite");
  check_bounds(options.min_agreement, "min_agreement", 0, 100, "from 0 to 100");
  check_bounds(options.min_sqnr_db, "min_sqnr", -kHuge, kHuge, "finite");
  check_bounds(options.threshold_step, "threshold_step", 0.001, 100, "from 0.001 to 100");
  check_bounds(options.threshold_boundary, "threshold_boundary", 0.001, 100, "from 0.001 to 100");
  check_bounds(options.max_iter_per_node, "max_iter_per_node", 1, 100, "from 1 to 100");
  check_bounds(options.acc_drop_skip, "acc_drop_skip", 0, kHuge, "0 or more");
  check_bounds(options.time_limit_seconds, "time_limit", 1e-9, kHuge, "more than 0");
  if (options.resume && options.checkpoint.empty()) fail("resuming needs the checkpoint's path");
  if (dataset.size() < 2)
    fail("tuning needs at least 2 samples, so that one can be held out; there are {}",
         dataset.size());
  check_bounds(options.holdout, "holdout", 1, static_cast<double>(dataset.size() - 1),
               fmt::format("from 1 to {}, so that the search has samples too", dataset.size() - 1));
  if (needs_labels(options) && dataset.label_kind() == LabelKind::kNone &&
      options.quantize.metrics.value_or(std::vector<MetricFactory>()).empty()) {
    fail(
        "the data has no labels, so accuracy cannot be measured; give `labels`, or set the goal "
        "with `min_agreement` or `min_sqnr`");
  }
}

std::vector<Goal> goals_of(const TuneOptions& options, const CalibratedModel& model,
                           const Dataset& probe) {
  const CompiledModel reference = compile_reference(model.source, model.comparison.options);
  std::vector<Goal> goals;
  const auto add = [&](Goal::Kind kind, double limit, const MetricFactory& make,
                       std::string_view remedy) {
    const bool labelled = kind == Goal::Kind::kMaxDrop || kind == Goal::Kind::kTargetAccuracy;
    const std::vector<Score> scores =
        evaluate(reference, probe, {{{make}}, labelled ? std::nullopt : std::optional(reference)})
            .metrics;
    if (scores.empty()) fail("the goal's metric gives no score for this model; {}", remedy);
    const bool percentage = is_percentage(scores[0].name);
    goals.push_back({kind, limit, scores[0].name,
                     labelled ? options.metric_is_percentage.value_or(percentage) : percentage,
                     make()->higher_is_better(), !labelled, make,
                     std::ssize(model.calibration.split.held_out)});
  };
  constexpr std::string_view kOtherMetric = "choose another with `metric`";
  if (options.max_drop || (needs_labels(options) && !options.target_accuracy)) {
    add(Goal::Kind::kMaxDrop, options.max_drop.value_or(kDefaultDrop), main_metric(model, probe),
        kOtherMetric);
  }
  if (const auto target = options.target_accuracy) {
    add(Goal::Kind::kTargetAccuracy, *target, main_metric(model, probe), kOtherMetric);
    if (goals.back().percentage && *target > 0 && *target <= 1) {
      fail("`target_accuracy` is in percent, so any model reaches {:g}; for {:g}%, give {:g}",
           *target, 100 * *target, 100 * *target);
    }
  }
  const ComparisonHints hints =
      comparison_hints(reference, reference, probe.label_kind(), options.quantize.scoring);
  const auto shared = [hints](ComparisonScore score) -> MetricFactory {
    return [hints, score] { return make_comparison_metric(score, hints); };
  };
  if (options.min_agreement) {
    // The goal itself says that a list of scores is for classes.
    const MetricOptions& scoring = options.quantize.scoring;
    const bool is_classifier =
        class_count(InferRequest(reference).run_sample(probe.read(0)).at(scoring.output)) > 0;
    add(Goal::Kind::kMinAgreement, *options.min_agreement,
        is_classifier ? [scoring] { return make_metric("agreement", scoring); }
                      : shared(ComparisonScore::kAgreement),
        "agreement needs classes or boxes, so use `min_sqnr`");
  }
  if (options.min_sqnr_db) {
    add(Goal::Kind::kMinSqnr, *options.min_sqnr_db, shared(ComparisonScore::kSqnr),
        "its outputs are classes or boxes, so use `min_agreement`");
  }
  return goals;
}

std::vector<MetricFactory> verdict_metrics(const std::vector<Goal>& goals, int64_t samples) {
  std::vector<MetricFactory> metrics;
  for (const Goal& goal : goals) {
    metrics.emplace_back([&goal, samples] {
      return std::make_unique<tuning::FoldedMetric>(goal.make, goal.folding(samples));
    });
  }
  return metrics;
}

std::vector<TuneVerdict> take_verdicts(const std::vector<Goal>& goals, Evaluation& evaluation) {
  std::vector<TuneVerdict> verdicts(goals.size());
  for (size_t i = goals.size(); i-- > 0;) {
    const Goal& goal = goals[i];
    const Folding folding = goal.folding(evaluation.samples);
    const size_t count = folding.folds + 1;
    verdicts[i] = judge(goal,
                        compare(std::span(evaluation.metrics).last(count),
                                std::span(evaluation.reference_metrics).last(count), folding),
                        evaluation.samples);
    for (auto* scores : {&evaluation.metrics, &evaluation.reference_metrics})
      scores->resize(scores->size() - count);
    if (goal.kind == Goal::Kind::kMinAgreement && !evaluation.agreement)
      evaluation.agreement = verdicts[i].measured;
  }
  return verdicts;
}

}  // namespace octavo
