#include "octavo/evaluate.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "api/findings.h"
#include "api/internals.h"
#include "api/metric_factories.h"
#include "api/ports.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/thread_pool.h"
#include "data/subset.h"
#include "eval/classification.h"
#include "runtime/request.h"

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

// Consecutive samples of a dataset.
struct Stretch {
  const Dataset& dataset;
  int64_t first;
  std::vector<Sample> samples;
};

// One model, with a request for each worker.
class Runner {
 public:
  Runner(const CompiledModel& model, Feeder feeder, const Dataset& dataset)
      : model_(model),
        feeder_(std::move(feeder)),
        capacity_(feeder_.capacity(feeder_.convert(dataset.read(0), dataset, 0))) {}

  int64_t capacity() const { return capacity_; }
  bool feeds_like(const Runner& other) const {
    return feeder_.targets() == other.feeder_.targets();
  }

  void start(int workers, int threads_each) {
    for (int i = 0; i < workers; ++i) {
      requests_.emplace_back(Internals::of(model_).program, threads_each);
    }
  }

  std::vector<Feed> convert(const Stretch& stretch) const {
    std::vector<Feed> feeds;
    for (const Sample& sample : stretch.samples) {
      feeds.push_back(feeder_.convert(sample, stretch.dataset, stretch.first + std::ssize(feeds)));
    }
    return feeds;
  }

  std::vector<Outcome> run(const Stretch& stretch, std::span<const Feed> feeds, int worker) {
    std::vector<Outcome> outcomes;
    while (!feeds.empty()) {
      const auto group = feeds.first(std::min<size_t>(feeds.size(), capacity_));
      feeds = feeds.subspan(group.size());
      at_place(stretch.dataset.name(stretch.first + std::ssize(outcomes)), [&] {
        const Batch batch = feeder_.batch(group);
        const std::vector<Tensor> outputs = as_real(requests_[worker].run(batch.tensors));
        for (int64_t slot = 0; slot < std::ssize(group); ++slot) {
          outcomes.push_back({.index = stretch.first + std::ssize(outcomes),
                              .outputs = feeder_.outputs_of(outputs, batch, slot),
                              .truth = stretch.samples[outcomes.size()].truth,
                              .placement = group[slot].placement});
        }
      });
    }
    return outcomes;
  }

 private:
  // Integers that are not quantized, such as class numbers, stay as they are.
  std::vector<Tensor> as_real(std::vector<Tensor> outputs) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorInfo& info = model_.outputs()[i];
      if (info.scale != 0 || is_float(info.dtype)) outputs[i] = real_values(outputs[i], info);
    }
    return outputs;
  }

  CompiledModel model_;
  Feeder feeder_;
  int64_t capacity_;
  std::vector<Request> requests_;
};

class Evaluator {
 public:
  Evaluator(const CompiledModel& model, const Dataset& dataset, const EvaluateOptions& options)
      : model_(model),
        dataset_(dataset),
        observer_(options.observer),
        runner_(model, Internals::of(model).feeder, dataset),
        factories_(
            options.metrics.value_or(built_in_metrics(default_metrics(dataset.label_kind())))),
        probed_(spread_indices(dataset.size(), kClippingSamples)) {
    if (!options.reference) return;
    Feeder feeder = Internals::of(*options.reference).feeder;
    feeder.adopt_settings(Internals::of(model).feeder);
    at_place("the reference", [&] { reference_.emplace(*options.reference, feeder, dataset); });
    for (const TensorInfo& output : model.outputs()) {
      if (const auto match = try_find_tensor(options.reference->outputs(), output.name)) {
        reference_order_.push_back(static_cast<int64_t>(*match));
      }
    }
    if (reference_order_.size() != model.outputs().size()) {
      reference_order_ = iota(std::ssize(options.reference->outputs()));
    }
  }

  Evaluation run() {
    const int64_t stride = std::max(runner_.capacity(), reference_ ? reference_->capacity() : 1);
    const int64_t tasks = ceil_div(dataset_.size(), stride);
    const int threads = model_.options().threads;
    ThreadPool pool(static_cast<int>(std::min<int64_t>(threads, tasks)));
    runner_.start(pool.size(), threads / pool.size());
    if (reference_) reference_->start(pool.size(), threads / pool.size());
    Progress progress(observer_, reference_ ? "comparing" : "evaluating", dataset_.size());
    pool.parallel_for(tasks, [&](int64_t task, int worker) {
      Stretch stretch{dataset_, task * stride};
      const int64_t end = std::min(dataset_.size(), stretch.first + stride);
      for (int64_t i = stretch.first; i < end; ++i) stretch.samples.push_back(dataset_.read(i));
      process(stretch, worker);
      progress.advance(end - stretch.first);
    });
    Evaluation evaluation = result();
    hint_if_near_chance(evaluation);
    return evaluation;
  }

 private:
  void process(const Stretch& stretch, int worker) {
    const std::vector<Feed> feeds = runner_.convert(stretch);
    std::vector<Outcome> outcomes = runner_.run(stretch, feeds, worker);
    std::vector<Outcome> expected;
    if (reference_) {
      expected = reference_->run(
          stretch, reference_->feeds_like(runner_) ? feeds : reference_->convert(stretch), worker);
    }
    for (size_t i = 0; i < outcomes.size(); ++i) {
      ClipCount clipping;
      if (std::ranges::binary_search(probed_, outcomes[i].index)) {
        const auto& state = Internals::of(model_);
        clipping = state.clipping.count(state.feeder, stretch.samples[i], feeds[i]);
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
      expected->outputs = permuted(expected->outputs, reference_order_);
      outcome.reference = expected->reference = expected->outputs;
      distance_.add(outcome);
      reference_scorer_.add(*expected);
    }
    scorer_.add(outcome);
  }

  Evaluation result() const {
    Evaluation evaluation{.samples = dataset_.size(), .metrics = scorer_.scores()};
    evaluation.clipped_inputs = judge_clipping(clipping_, observer_);
    if (!reference_) return evaluation;
    evaluation.reference_metrics = reference_scorer_.scores();
    const std::vector<Score> distance = distance_.scores();
    evaluation.agreement = score_named(distance, "agreement");
    evaluation.sqnr_db = score_named(distance, "sqnr_db");
    evaluation.cosine = score_named(distance, "cosine");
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
                     "(--preset, --mean, --scale, --channel-order) and --label-offset{}",
                     *top1, classes_,
                     classes_ == 1001 ? ", which is 1 if class 0 is background" : ""));
  }

  const CompiledModel& model_;
  const Dataset& dataset_;
  const Observer& observer_;
  Runner runner_;
  std::optional<Runner> reference_;
  Ints reference_order_;  // For each output, its counterpart: by name if all have one.
  std::vector<MetricFactory> factories_;
  Ints probed_;

  std::mutex mutex_;
  Scorer scorer_{factories_};
  Scorer reference_scorer_{factories_};
  Scorer distance_{built_in_metrics({"agreement", "sqnr", "cosine"})};
  ClipCount clipping_;
  int64_t classes_ = 0;
};

}  // namespace

Evaluation evaluate(const CompiledModel& model, const Dataset& dataset,
                    const EvaluateOptions& options) {
  if (dataset.size() <= 0) fail("the dataset is empty");
  return Evaluator(model, dataset, options).run();
}

std::optional<double> clipped_inputs(const CompiledModel& model, const Sample& sample,
                                     const Observer& observer) {
  const auto& state = Internals::of(model);
  return judge_clipping(state.clipping.count(state.feeder, sample, state.feeder.convert(sample)),
                        observer);
}

}  // namespace octavo
