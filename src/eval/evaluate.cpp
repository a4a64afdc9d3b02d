#include "octavo/evaluate.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/progress.h"
#include "data/datasets/subset.h"
#include "eval/check/findings.h"
#include "eval/detection/decoders.h"
#include "eval/metric_factories.h"
#include "eval/metrics/built_in.h"
#include "eval/metrics/classification.h"
#include "eval/model_labels.h"
#include "eval/sample_runner.h"
#include "eval/verdict/verdict.h"
#include "octavo/streaming_evaluator.h"
#include "session/internals.h"

namespace octavo {
namespace {

constexpr int64_t kClippingSamples = 32;  // How many samples clipped inputs are counted on.

std::optional<double> score_named(const std::vector<Score>& scores, std::string_view name) {
  const auto found = std::ranges::find(scores, name, &Score::name);
  return found == scores.end() ? std::nullopt : std::optional(found->value);
}

// Returns the percentage of input values that were clipped, and warns if it is high.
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

}  // namespace

namespace detail {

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

// Feeds outcomes to the metrics and to the comparison with the reference. The labels of its
// datasets must already be in the model's terms. StreamingEvaluator describes the parameters.
class Evaluator {
 public:
  Evaluator(const CompiledModel& model, SharedSamples probe, const EvaluateOptions& options,
            int64_t total)
      : probe_(std::move(probe)),
        options_(options),
        runner_(model, options.reference, *probe_),
        factories_(options.metrics.value_or(
            built_in_metrics(default_metrics(probe_->label_kind()), options.scoring))),
        clipping_indices_(spread_indices(probe_->size(), kClippingSamples)),
        progress_(options.observer, options.reference ? "comparing" : "evaluating", total) {
    if (!options.reference) return;
    hints_ = comparison_hints(model, *options.reference, probe_->label_kind(), options.scoring);
    comparator_ = OutputComparator(hints_);
  }

  bool has_metrics() const { return !factories_.empty(); }

  void add(const Dataset& shard) {
    // While the probe is run, clipping is counted on the way, which saves reading samples twice.
    const Ints counted = &shard == probe_.get() ? std::exchange(clipping_indices_, {}) : Ints();
    runner_.run(
        shard, [&](const SampleRange& range, std::span<const Feed> feeds, ShardOutcomes& outcomes) {
          for (int64_t i = 0; i < std::ssize(feeds); ++i) {
            const int64_t index = range.first + i;
            if (std::ranges::binary_search(counted, index))
              count_clipping(range.samples[i], feeds[i]);
            at_place(shard.name(index), [&] { record(outcomes, i, samples_ + index); });
          }
          progress_.advance(std::ssize(feeds));
        });
    samples_ += shard.size();
  }

  void add(ShardOutcomes outcomes) {
    if (outcomes.reference.size() != (options_.reference ? outcomes.model.size() : 0) ||
        std::ranges::any_of(outcomes.model, [](const Outcome& o) { return o.outputs.empty(); }))
      fail("the outcomes are not from run_shard() with this model and reference");
    for (int64_t i = 0; i < std::ssize(outcomes.model); ++i, ++samples_)
      at_place(fmt::format("sample {}", samples_), [&] { record(outcomes, i, samples_); });
    progress_.advance(std::ssize(outcomes.model));
  }

  Evaluation finish(Estimate estimate) {
    if (samples_ == 0) fail("there are no samples to evaluate");
    for (const int64_t index : std::exchange(clipping_indices_, {})) {
      const Sample sample = probe_->read(index);
      count_clipping(sample, runner_.model().batcher().convert(sample, *probe_, index));
    }
    Evaluation evaluation{.samples = samples_, .metrics = scorer_.scores(), .decoder = decoder_};
    evaluation.clipped_inputs = judge_clipping(clipping_, options_.observer);
    if (options_.reference) {
      evaluation.reference_metrics = reference_scorer_.scores();
      evaluation.cosine = score_named(cosine_.scores(), "cosine");
      evaluation.outputs = comparator_.results(estimate);
      std::ranges::move(
          compare_under_conditions(runner_, *probe_, hints_, estimate, options_.observer),
          std::back_inserter(evaluation.outputs));
      add_labelled_score(evaluation, probe_->label_kind(), scorer_.higher_is_better());
      conclude(evaluation);
    }
    warn_if_near_chance(evaluation);
    return evaluation;
  }

 private:
  void count_clipping(const Sample& sample, const Feed& feed) {
    const auto& state = Internals::of(runner_.model().model());
    const ClipCount count = state.clipping.count(state.batcher, sample, feed);
    const std::lock_guard lock(mutex_);
    clipping_.clipped += count.clipped;
    clipping_.total += count.total;
  }

  // Scores element `i` of `outcomes`, which is sample number `index` of the whole evaluation.
  void record(ShardOutcomes& outcomes, int64_t i, int64_t index) {
    const std::lock_guard lock(mutex_);
    Outcome& outcome = outcomes.model[i];
    outcome.index = index;
    if (index == 0 && has_metrics())
      classes_ = class_count(chosen_output(outcome.outputs, options_.scoring.output));
    if (options_.reference) {
      Outcome& expected = outcomes.reference[i];
      expected.index = index;
      outcome.reference = expected.reference = expected.outputs;
      comparator_.add(outcome.outputs, outcome.reference);
      cosine_.add(outcome);
      reference_scorer_.add(expected);
    }
    scorer_.add(outcome);
    if (index == 0 && probe_->label_kind() == LabelKind::kBoxes && has_metrics())
      decoder_ = decoder_for(outcome, options_.scoring);
  }

  void warn_if_near_chance(const Evaluation& evaluation) const {
    const auto top1 =
        score_named(options_.reference ? evaluation.reference_metrics : evaluation.metrics, "top1");
    if (!top1 || classes_ == 0 || evaluation.samples < 10) return;
    // Labels that are off by one still hit now and then, as neighbouring classes are alike.
    const double chance = 100 / static_cast<double>(classes_);
    if (*top1 > chance + (100 - chance) / 10) return;
    warn(options_.observer,
         fmt::format("a top-1 of {:.1f}% is near chance for {} classes; check the preprocessing "
                     "(`preset`, `mean`, `scale`, `channel_order`) and `label_offset`{}",
                     *top1, classes_,
                     classes_ == 1001 ? ", which is 1 if class 0 is background" : ""));
  }

  SharedSamples probe_;  // The samples that may be read again: all, unless they come in shards.
  const EvaluateOptions& options_;
  DatasetRunner runner_;
  ComparisonHints hints_;
  std::vector<MetricFactory> factories_;
  Ints clipping_indices_;  // The probe's samples on which clipping has yet to be counted.
  int64_t samples_ = 0;
  Progress progress_;

  std::mutex mutex_;  // Guards all that follows.
  Scorer scorer_{factories_};
  Scorer reference_scorer_{factories_};
  Scorer cosine_{built_in_metrics({"cosine"}, {})};
  OutputComparator comparator_;
  ClipCount clipping_;
  int64_t classes_ = 0;
  std::string decoder_;
};

}  // namespace detail

namespace {

Evaluation evaluate_labelled(const CompiledModel& model, const SharedSamples& dataset,
                             const EvaluateOptions& options, Estimate estimate) {
  detail::Evaluator evaluator(model, dataset, options, dataset->size());
  evaluator.add(*dataset);
  return evaluator.finish(estimate);
}

// Returns the dataset with its labels in the model's terms. A comparison with a reference needs no
// labels, so unless metrics are named, it drops labels that do not fit the model, with a warning.
SharedSamples scored_samples(const CompiledModel& model, const Dataset& dataset,
                             const EvaluateOptions& options) {
  constexpr int64_t kProbedSamples = 8;
  if (dataset.size() <= 0) fail("the dataset is empty");
  SharedSamples borrowed(SharedSamples(), &dataset);
  if (options.metrics && options.metrics->empty()) return borrowed;
  if (options.metrics || !options.reference) return labelled_for(model, dataset, options.scoring);
  try {
    SharedSamples labelled = labelled_for(model, dataset, options.scoring);
    if (dataset.label_kind() != LabelKind::kBoxes) return labelled;
    const auto probe = subset(labelled, spread_indices(dataset.size(), kProbedSamples));
    evaluate_labelled(model, probe, {.scoring = options.scoring}, Estimate::kExact);
    return labelled;
  } catch (const Error& error) {
    if (!can_skip(error)) throw;
    warn(options.observer, fmt::format("the labels are not used: {}", error.what()));
    return without_labels(borrowed);
  }
}

// Returns a shard with its classes in the model's terms. Its masks stay as they are, because one
// shard cannot tell what the levels of the whole dataset mean.
SharedSamples labelled_shard(const CompiledModel& model, const Dataset& shard,
                             const EvaluateOptions& options) {
  SharedSamples borrowed(SharedSamples(), &shard);
  if (shard.label_kind() == LabelKind::kMask || (options.metrics && options.metrics->empty()))
    return borrowed;
  try {
    return labelled_for(model, shard, options.scoring);
  } catch (const Error& error) {
    if (options.metrics || !options.reference || !can_skip(error)) throw;
    return without_labels(borrowed);  // As scored_samples() does, which warns of it.
  }
}

}  // namespace

Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options, Estimate estimate) {
  return evaluate_labelled(model, scored_samples(model, dataset, options), options, estimate);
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

ShardOutcomes run_shard(const CompiledModel& model, const Dataset& shard,
                        const EvaluateOptions& options) {
  if (shard.size() <= 0) return {};
  const SharedSamples labelled = labelled_shard(model, shard, options);
  ShardOutcomes all{std::vector<Outcome>(shard.size())};
  if (options.reference) all.reference.resize(shard.size());
  DatasetRunner(model, options.reference, *labelled)
      .run(*labelled, [&](const SampleRange& range, std::span<const Feed>, ShardOutcomes& part) {
        std::ranges::move(part.model, all.model.begin() + range.first);
        if (options.reference) std::ranges::move(part.reference, &all.reference[range.first]);
      });
  return all;
}

struct StreamingEvaluator::State {
  CompiledModel model;
  const Dataset& probe;
  EvaluateOptions options;
  int64_t total;
  detail::Evaluator evaluator{model, scored_samples(model, probe, options), options, total};
  MaskLevels levels = evaluator.has_metrics() && probe.label_kind() == LabelKind::kMask
                          ? classify_masks(probe)
                          : MaskLevels::kClasses;
};

StreamingEvaluator::StreamingEvaluator(const CompiledModel& model, const Dataset& probe,
                                       EvaluateOptions options, int64_t total)
    : state_(new State{model, probe, std::move(options), total}) {}

StreamingEvaluator::~StreamingEvaluator() = default;

void StreamingEvaluator::add(const Dataset& shard) {
  if (shard.size() <= 0) return;
  if (!state_->evaluator.has_metrics()) return state_->evaluator.add(shard);
  state_->evaluator.add(*(shard.label_kind() == LabelKind::kMask
                              ? with_binary_masks({SharedSamples(), &shard}, state_->levels)
                              : labelled_for(state_->model, shard, state_->options.scoring)));
}

void StreamingEvaluator::add(ShardOutcomes outcomes) {
  for (auto* list : {&outcomes.model, &outcomes.reference}) {
    for (Outcome& outcome : *list) binarize_mask(outcome.truth, state_->levels);
  }
  state_->evaluator.add(std::move(outcomes));
}

Evaluation StreamingEvaluator::conclude() { return state_->evaluator.finish(Estimate::kLenient); }

}  // namespace octavo
