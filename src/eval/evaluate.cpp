#include "octavo/evaluate.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/progress.h"
#include "base/threads/thread_pool.h"
#include "data/datasets/subset.h"
#include "eval/check/findings.h"
#include "eval/detection/decoders.h"
#include "eval/metric_factories.h"
#include "eval/metrics/classification.h"
#include "eval/model_labels.h"
#include "eval/sample_runner.h"
#include "eval/verdict/conditions.h"
#include "eval/verdict/verdict.h"
#include "session/internals.h"

namespace octavo {
namespace {

constexpr int64_t kClippingSamples = 32;

// The metrics of one model.
class Scorer {
 public:
  explicit Scorer(const std::vector<MetricFactory>& factories) {
    for (const auto& make : factories) metrics_.push_back(make());
  }

  void add(const Outcome& outcome) {
    for (const auto& metric : metrics_) metric->add(outcome);
  }

  std::vector<Score> scores() const {
    std::vector<Score> all;
    for (const auto& metric : metrics_)
      std::ranges::copy(metric->scores(), std::back_inserter(all));
    return all;
  }

  bool higher_is_better() const { return metrics_.empty() || metrics_[0]->higher_is_better(); }

 private:
  std::vector<std::unique_ptr<Metric>> metrics_;
};

std::optional<double> score_named(const std::vector<Score>& scores, std::string_view name) {
  const auto found = std::ranges::find(scores, name, &Score::name);
  return found == scores.end() ? std::nullopt : std::optional(found->value);
}

std::optional<double> judge_clipping(ClipCount count, const Observer& observer) {
  if (count.total == 0) return std::nullopt;
  const double percent =
      100 * static_cast<double>(count.clipped) / static_cast<double>(count.total);
  if (percent > kNotableClippedPercent) {
    warn(observer,
         fmt::format("{:.1f}% of the input values are clipped: they lie outside the range "
                     "that the model was calibrated for; check the preprocessing, or calibrate on "
                     "more samples",
                     percent));
  }
  return percent;
}

class Evaluator {
 public:
  Evaluator(const CompiledModel& model, const Dataset& dataset, const EvaluateOptions& options,
            Estimate estimate)
      : model_(model),
        dataset_(dataset),
        observer_(options.observer),
        scoring_(options.scoring),
        estimate_(estimate),
        runner_(model, Internals::of(model).batcher, dataset),
        factories_(
            options.metrics.value_or(built_in_metrics(default_metrics(dataset.label_kind())))),
        probed_(spread_indices(dataset.size(), kClippingSamples)) {
    if (!options.reference) return;
    Batcher batcher = Internals::of(*options.reference).batcher;
    batcher.adopt_settings(Internals::of(model).batcher);
    at_place("the reference", [&] { reference_.emplace(*options.reference, batcher, dataset); });
    pair_.emplace(runner_, *reference_);
    hints_ = comparison_hints(model, *options.reference, dataset.label_kind(), options.scoring);
    comparator_ = OutputComparator(hints_);
  }

  Evaluation run() {
    const int64_t stride = std::max(runner_.capacity(), reference_ ? reference_->capacity() : 1);
    const int64_t tasks = ceil_div(dataset_.size(), stride);
    const int threads = model_.options().threads;
    {
      ThreadPool pool(static_cast<int>(std::min<int64_t>(threads, tasks)));
      std::vector<Worker> workers;
      for (int i = 0; i < pool.size(); ++i) {
        Worker& worker = workers.emplace_back(runner_.make_request(threads / pool.size()));
        if (reference_) worker.reference = reference_->make_request(threads / pool.size());
      }
      Progress progress(observer_, reference_ ? "comparing" : "evaluating", dataset_.size());
      pool.parallel_for(tasks, [&](int64_t task, int worker) {
        SampleRange range{dataset_, task * stride};
        const int64_t end = std::min(dataset_.size(), range.first + stride);
        for (int64_t i = range.first; i < end; ++i) range.samples.push_back(dataset_.read(i));
        process(range, workers[worker]);
        progress.advance(end - range.first);
      });
    }
    Evaluation evaluation = result();
    hint_if_near_chance(evaluation);
    return evaluation;
  }

 private:
  struct Worker {
    explicit Worker(Request own) : model(std::move(own)) {}

    Request model;
    std::optional<Request> reference;
  };

  void process(const SampleRange& range, Worker& worker) {
    const std::vector<Feed> feeds = runner_.convert(range);
    std::vector<Outcome> outcomes = runner_.run(worker.model, range, feeds);
    std::vector<Outcome> expected;
    if (reference_ && worker.reference) {
      const bool same_feeds = reference_->batcher().targets() == runner_.batcher().targets();
      expected = reference_->run(*worker.reference, range,
                                 same_feeds ? feeds : reference_->convert(range));
    }
    for (size_t i = 0; i < outcomes.size(); ++i) {
      ClipCount clipping;
      if (std::ranges::binary_search(probed_, outcomes[i].index)) {
        const auto& state = Internals::of(model_);
        clipping = state.clipping.count(state.batcher, range.samples[i], feeds[i]);
      }
      at_place(dataset_.name(outcomes[i].index),
               [&] { record(outcomes[i], reference_ ? &expected[i] : nullptr, clipping); });
    }
  }

  void record(Outcome& outcome, Outcome* expected, ClipCount clipping) {
    const std::lock_guard lock(mutex_);
    clipping_.clipped += clipping.clipped;
    clipping_.total += clipping.total;
    if (outcome.index == 0) classes_ = class_count(outcome.outputs[0]);
    if (expected != nullptr) {
      expected->outputs = pair_->in_model_order(expected->outputs);
      outcome.reference = expected->reference = expected->outputs;
      comparator_.add(outcome.outputs, outcome.reference);
      cosine_.add(outcome);
      reference_scorer_.add(*expected);
    }
    scorer_.add(outcome);
    if (outcome.index == 0 && dataset_.label_kind() == LabelKind::kBoxes && !factories_.empty())
      decoder_ = decoder_for(outcome, scoring_);
  }

  Evaluation result() const {
    Evaluation evaluation{
        .samples = dataset_.size(), .metrics = scorer_.scores(), .decoder = decoder_};
    evaluation.clipped_inputs = judge_clipping(clipping_, observer_);
    if (!pair_) return evaluation;
    evaluation.reference_metrics = reference_scorer_.scores();
    evaluation.cosine = score_named(cosine_.scores(), "cosine");
    evaluation.outputs = comparator_.results(estimate_);
    std::ranges::move(compare_under_conditions(*pair_, dataset_, hints_, estimate_, observer_),
                      std::back_inserter(evaluation.outputs));
    add_labelled_score(evaluation, dataset_.label_kind(), scorer_.higher_is_better());
    conclude(evaluation);
    return evaluation;
  }

  void hint_if_near_chance(const Evaluation& evaluation) const {
    const auto top1 =
        score_named(reference_ ? evaluation.reference_metrics : evaluation.metrics, "top1");
    if (!top1 || classes_ == 0 || evaluation.samples < 10) return;
    // Labels that are off by one still hit now and then, as neighbouring classes are alike.
    const double chance = 100 / static_cast<double>(classes_);
    if (*top1 > chance + (100 - chance) / 10) return;
    warn(observer_,
         fmt::format("a top-1 of {:.1f}% is near chance for {} classes; check the preprocessing "
                     "(`preset`, `mean`, `scale`, `channel_order`) and `label_offset`{}",
                     *top1, classes_,
                     classes_ == 1001 ? ", which is 1 if class 0 is background" : ""));
  }

  const CompiledModel& model_;
  const Dataset& dataset_;
  const Observer& observer_;
  MetricOptions scoring_;
  Estimate estimate_;
  SampleRunner runner_;
  std::optional<SampleRunner> reference_;
  std::optional<RunnerPair> pair_;
  ComparisonHints hints_;
  std::vector<MetricFactory> factories_;
  Ints probed_;

  std::mutex mutex_;
  Scorer scorer_{factories_};
  Scorer reference_scorer_{factories_};
  Scorer cosine_{built_in_metrics({"cosine"})};
  OutputComparator comparator_;
  ClipCount clipping_;
  int64_t classes_ = 0;
  std::string decoder_;
};

// A comparison needs no labels, so it does without those that nobody asked for and that do not fit.
SharedSamples scored_samples(const CompiledModel& model, const Dataset& dataset,
                             const EvaluateOptions& options) {
  constexpr int64_t kProbedSamples = 8;
  SharedSamples borrowed(SharedSamples(), &dataset);
  if (options.metrics && options.metrics->empty()) return borrowed;
  if (options.metrics || !options.reference) return labelled_for(model, dataset, options.scoring);
  try {
    SharedSamples labelled = labelled_for(model, dataset, options.scoring);
    if (dataset.label_kind() != LabelKind::kBoxes) return labelled;
    const auto probe = subset(labelled, spread_indices(dataset.size(), kProbedSamples));
    Evaluator(model, *probe, {}, Estimate::kExact).run();
    return labelled;
  } catch (const Error& error) {
    if (!can_skip(error)) throw;
    warn(options.observer, fmt::format("the labels are not used: {}", error.what()));
    return without_labels(borrowed);
  }
}

}  // namespace

Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options, Estimate estimate) {
  if (dataset.size() <= 0) fail("the dataset is empty");
  return Evaluator(model, *scored_samples(model, dataset, options), options, estimate).run();
}

Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options) {
  return evaluate(model, dataset, options, Estimate::kLenient);
}

std::optional<double> clipped_inputs(const CompiledModel& model, const Sample& sample,
                                     const Observer& observer) {
  const auto& state = Internals::of(model);
  return judge_clipping(state.clipping.count(state.batcher, sample, state.batcher.convert(sample)),
                        observer);
}

}  // namespace octavo
