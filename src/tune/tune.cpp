#include "octavo/tune.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/progress.h"
#include "data/datasets/sample_cache.h"
#include "eval/model_labels.h"
#include "formats/onnx/export.h"
#include "quant/calibration/gather.h"
#include "quant/fitted_network.h"
#include "quant/recipe/words.h"
#include "quant/targets/targets.h"
#include "session/internals.h"
#include "tune/deadline.h"
#include "tune/evaluator/checkpoint.h"
#include "tune/evaluator/fingerprint.h"
#include "tune/search/changes.h"
#include "tune/search/classic.h"
#include "tune/search/guided.h"
#include "tune/tune_goals.h"
#include "tune/tune_samples.h"

namespace octavo {
namespace {

using quant::Precision;

// Shares of a time limit.
constexpr double kMaxForFitting = 0.65;
constexpr double kMaxForVerdict = 0.3;

constexpr double kSecondsAfterInterrupt = 1;
constexpr int64_t kProbeSamples = 8;

// The decoded samples' part of the cache. Under a limit on memory, all goes to the search.
uint64_t bytes_for_samples(const TuneOptions& options) {
  return options.quantize.memory_limit == 0 ? options.cache_bytes / 3 : 0;
}

Ints first_of(Ints indices, int64_t count) {
  indices.resize(std::min(std::ssize(indices), count));
  return indices;
}

tuning::GuidedOptions guided_options(const TuneOptions& options, const quant::Choices& choices) {
  // Without headroom, other runtimes' 16-bit sums can saturate.
  tuning::GuidedOptions result{{}, choices.target == quant::Target::kOctavo};
  // The engine computes 16-bit layers in float, so they could win a race against it only by chance.
  for (const Precision precision : {Precision::kFloat32, Precision::kInt16}) {
    const bool asked = options.raise_to == quant::word_for(precision);
    if (!asked && (!options.raise_to.empty() || !result.precisions.empty())) continue;
    try {
      check_choices({choices.scheme, choices.target, {}, {{"", {.precision = precision}}}});
      result.precisions.push_back(precision);
    } catch (const Error&) {
      if (asked) throw;
    }
  }
  return result;
}

std::string ending_of(const TuneResult& result) {
  const std::string verdict = result.budget_met ? "within budget" : "over budget";
  return result.end == TuneEnd::kInterrupted ? verdict + "; the search was interrupted"
         : result.end == TuneEnd::kTimeLimit ? verdict + "; the search ran out of time"
                                             : verdict;
}

class Tuner {
 public:
  Tuner(const Model& model, const Dataset& dataset, const TuneOptions& options)
      : model_(model),
        dataset_(dataset, bytes_for_samples(options)),
        options_(options),
        schedule_(options.quantize.observer, options.time_limit_seconds) {}

  TuneResult run() {
    const bool fitted = quantize();
    goals_ = goals_of(options_, *job_,
                      *view_of(dataset_, first_of(job_->split().calibration, kProbeSamples)));
    space_ =
        tuning::search_space_of(*network_, with_tuning(network_->choices(), job_->recipe().tuning));
    if (job_->recipe().tuning.refit) space_.weights = tuning::Weights::kRefitted;
    best_ = {space_.start, space_.weights};
    builder_.emplace(*network_, fitted ? job_->samples() : Samples(), job_->quantizer_options());
    const bool finished = fitted && search();
    TuneResult result = judge(finished);
    if (finished && result.budget_met && result.quantized.collapsed &&
        !options_.quantize.settings.no_fallback) {
      bool mended = false;
      schedule_.stop_at(schedule_.limit());
      if (ran_to_end([&] { mended = fall_back(result.quantized); }) && mended) result = judge(true);
    }
    if (result.end == TuneEnd::kFinished && !options_.checkpoint.empty()) {
      std::error_code ignored;
      std::filesystem::remove(options_.checkpoint, ignored);
    }
    return result;
  }

 private:
  // Returns false if time ran out, and a rough model has to do.
  bool quantize() {
    QuantizeOptions options = options_.quantize;
    options.observer = schedule_.observer();
    const auto start = [&](SampleSplit split, bool fits) {
      job_.emplace(model_, &dataset_, options, std::move(split), Outliers::kHoldOut, Work::kTuning);
      network_.emplace(job_->graph(), job_->recipe().choices, fits ? job_->samples() : Samples(),
                       job_->quantizer_options());
    };
    schedule_.stop_at(kMaxForFitting * schedule_.limit());
    if (ran_to_end([&] { start(split_for_tuning(dataset_, options_, options.observer), true); }))
      return true;
    if (schedule_.cancelled()) throw Error(ErrorKind::kInterrupted, "interrupted");
    warn(options.observer,
         "the time limit is too short even to calibrate, so the model is only a rough one; allow "
         "more time, or use fewer `samples`");
    schedule_.stop_at(Deadline::kNever);
    start(hasty_split(dataset_), false);
    return false;
  }

  // About how long the comparison of two models takes: for any number of samples, and for each.
  std::pair<double, double> comparison_seconds() {
    if (comparison_seconds_) return *comparison_seconds_;
    constexpr double kTimingSeconds = 0.3;
    constexpr double kTimingRuns = 8;
    const Stopwatch watch;
    const CompiledModel model = job_->reference();
    const auto run = [&](int64_t count) {
      const auto few = view_of(dataset_, first_of(job_->split().held_out, count));
      return evaluate(model, *few, {.metrics = job_->metrics()}).samples;
    };
    run(1);
    const double setup = watch.seconds();
    const auto count = static_cast<double>(run(int64_t{2} * model.options().threads));
    const double each = (watch.seconds() - setup) / count;
    return comparison_seconds_.emplace(3 * setup + kTimingSeconds + kTimingRuns * each, 2 * each);
  }

  uint64_t fingerprint(const Ints& samples) const {
    tuning::Fingerprint print;
    print.add(tuning::fingerprint_of(network_->build(space_.start).graph));
    print.add(samples);  // They are in the order of their contents.
    print.add(dataset_.read(samples.front()).truth.label);
    for (const tuning::Goal& goal : goals_) print.add(goal.metric);
    return print.value();
  }

  void open(tuning::Checkpoint& checkpoint) const {
    if (options_.resume && std::filesystem::exists(options_.checkpoint)) return checkpoint.load();
    if (options_.resume) {
      warn(schedule_.observer(),
           fmt::format("there is no {}, so the search starts afresh", options_.checkpoint));
    }
    checkpoint.save();
  }

  void run_guided(tuning::Search& search) const {
    guided_search(search, guided_options(options_, space_.start));
    const tuning::Point* faster = lost_to_margin(search);
    if (faster == nullptr) return;
    warn(schedule_.observer(),
         fmt::format("the candidate '{}' is {:.2f} times as fast and met the goals on the search's "
                     "samples, but too narrowly to be likely to on others; more data or a wider "
                     "budget would allow it",
                     faster->label,
                     search.points()[search.chosen()].latency_ms / faster->latency_ms));
  }

  void run_strategy(tuning::Search& search) const {
    if (options_.strategy == "guided") return run_guided(search);
    const quant::Statistics statistics = quant::gather_statistics(
        network_->float_graph(), space_.start.target, job_->samples(), job_->quantizer_options());
    if (options_.strategy == "sweep")
      return sweep_search(search, statistics,
                          {options_.threshold_step, options_.threshold_boundary});
    halving_search(search, statistics, {options_.max_iter_per_node, options_.acc_drop_skip});
  }

  TunePoint point_of(const tuning::Search& search, size_t index) const {
    const tuning::Point& point = search.points()[index];
    return {point.label, point.reading[0].value, point.latency_ms, all_met(goals_, point.reading),
            index == search.chosen()};
  }

  void report_status(const tuning::Search& search) {
    const tuning::Comparison& found = search.best_reading()[0];
    if (!std::exchange(checked_reference_, true)) check_reference(search.best_reading());
    if (!options_.on_status) return;
    options_.on_status({point_of(search, search.chosen()), goals_[0].metric, found.reference,
                        search.candidates(),
                        std::clamp(schedule_.seconds_left(), 0.0, search.seconds_left())});
  }

  void check_reference(const tuning::Scores& reading) const {
    for (size_t i = 0; i < goals_.size(); ++i) {
      const tuning::Goal& goal = goals_[i];
      const double score = reading[i].reference;
      if (goal.kind == tuning::Goal::Kind::kMaxDrop && !goal.percentage && score == 0) {
        fail(
            "the float model's {} is 0, so no drop is relative to it; set the goal with "
            "`target_accuracy`",
            goal.metric);
      }
      if (goal.kind == tuning::Goal::Kind::kMaxDrop && goal.percentage && goal.higher_is_better &&
          score < kMinUsefulPercent) {
        fail(
            "the float model's {} is only {:.3g}%, so even a ruined model would stay within a drop "
            "of {:g}; check the preprocessing and the labels with 'octavo eval'",
            goal.metric, score, goal.limit);
      }
      if (goal.met({score, score})) continue;
      warn(schedule_.observer(),
           fmt::format("the goal of {:g} is out of reach: the float model's own {} is {:.4g}",
                       goal.limit, goal.metric, score));
    }
  }

  // Returns whether it came to its end.
  bool search() {
    if (options_.time_limit_seconds) {
      const auto [fixed, each] = comparison_seconds();
      const double wanted = fixed + each * static_cast<double>(job_->split().held_out.size());
      schedule_.stop_at(schedule_.limit() - std::min(wanted, kMaxForVerdict * schedule_.limit()));
    }
    const Ints& samples = found_.samples = samples_to_search(job_->split());
    const auto searched = view_of(dataset_, samples);
    const SharedSamples data =
        job_->metrics() && job_->metrics()->empty()
            ? searched
            : labelled_for(job_->reference(), *searched, options_.quantize.scoring);
    const QuantizerOptions& engine = job_->quantizer_options();
    std::optional<tuning::Search> search;
    const auto check_progress = [&] {
      schedule_.check_progress("tuning", search->measured(),
                               search->measured() + 1 + std::llround(search->expected()));
    };
    tuning::EngineEvaluator evaluator(
        job_->graph(), *builder_, space_, goals_,
        evaluation_set_of(job_->graph(), *data, std::ssize(job_->split().held_out)),
        {engine.threads, engine.isa,
         options_.quantize.memory_limit == 0
             ? options_.cache_bytes - bytes_for_samples(options_)
             : std::min(options_.cache_bytes, engine.memory_limit / 2),
         check_progress});
    tuning::Checkpoint checkpoint(evaluator, fingerprint(samples), options_.checkpoint);
    open(checkpoint);
    search.emplace(checkpoint, space_, goals_);
    search->on_change = [&] { report_status(*search); };
    const bool finished = ran_to_end([&] { run_strategy(*search); });
    checkpoint.save();

    best_ = search->best();
    for (size_t i = 0; i < search->points().size(); ++i)
      found_.points.push_back(point_of(*search, i));
    if (!found_.points.empty()) found_.reference = search->best_reading()[0].reference;
    found_.candidates = search->candidates();
    found_.passes = evaluator.passes();
    return finished;
  }

  QuantizeResult compare(double seconds) {
    const Stopwatch watch;
    QuantizedGraph best = builder_->build(best_.choices, best_.weights);
    seconds -= watch.seconds();
    Ints held_out = job_->split().held_out;
    if (std::isfinite(seconds)) {
      const auto [fixed, each] = comparison_seconds();
      const double affordable =
          std::min((seconds - fixed) / each, static_cast<double>(held_out.size()));
      held_out = first_of(held_out, std::max(static_cast<int64_t>(affordable), kProbeSamples));
    }
    return job_->finish(std::move(best), best_.choices, held_out,
                        verdict_metrics(goals_, std::ssize(held_out)));
  }

  // A goal watches one figure, and may be met while another output is ruined.
  bool fall_back(const QuantizeResult& collapsed) {
    const CompiledModel reference = job_->reference();
    const auto margin_db = [&](const tuning::Candidate& draft, tuning::Weights weights) {
      const auto trial = weights == tuning::Weights::kApart ? QuantizeJob::Trial::kRanking
                                                            : QuantizeJob::Trial::kMeasurement;
      return job_->search_margin_db(builder_->build(draft.choices, weights), trial, reference,
                                    schedule_.observer());
    };
    const auto with_float = [&](const tuning::LayerNames& names) {
      tuning::Candidate draft = best_;
      draft.weights = tuning::Weights::kRefitted;
      for (size_t i = 0; i < space_.layers.size(); ++i) {
        if (!names.contains(space_.layers[i].name)) continue;
        draft.choices.layers[space_.layers[i].name] = {.precision = Precision::kFloat32,
                                                       .reason = tuning::kFallbackReason};
        draft.layer_reasons[i] = tuning::kFallbackReason;
      }
      return draft;
    };
    const auto margin_with = [&](tuning::Weights weights) {
      return [&, weights](const auto& names) { return margin_db(with_float(names), weights); };
    };
    const Strings layers =
        tuning::choose_float_layers({.layers = integer_layers(collapsed),
                                     .estimate = margin_with(tuning::Weights::kApart),
                                     .measure = margin_with(tuning::Weights::kRefitted),
                                     .margin_db = margin_db(best_, best_.weights)});
    if (!layers.empty()) best_ = with_float({layers.begin(), layers.end()});
    return !layers.empty();
  }

  TuneResult judge(bool finished) {
    schedule_.stop_at(Deadline::kNever);
    std::optional<QuantizeResult> compared;
    if (schedule_.cancelled() ||
        !ran_to_end([&] { compared = compare(schedule_.seconds_left()); })) {
      schedule_.never_stop();
      compared = compare(std::min(kSecondsAfterInterrupt, schedule_.seconds_left()));
    }
    TuneResult result{std::move(*compared)};
    result.end = schedule_.cancelled() ? TuneEnd::kInterrupted
                 : finished            ? TuneEnd::kFinished
                                       : TuneEnd::kTimeLimit;
    result.verdicts = take_verdicts(goals_, result.quantized.evaluation);
    result.budget_met = std::ranges::all_of(result.verdicts, &TuneVerdict::met);
    for (const tuning::Change& change : list_changes(space_, best_))
      result.changes.push_back({change.name, change.kind, change.from, change.to, change.reason});
    result.points = found_.points;
    result.search_indices = found_.samples;
    result.search_reference = found_.reference;
    result.candidates = found_.candidates;
    result.passes = found_.passes;

    quant::Recipe recipe = job_->recipe();
    recipe.tuning = tuning_between(network_->choices(), best_.choices);
    recipe.tuning.refit = best_.weights == tuning::Weights::kRefitted;
    result.quantized.recipe = RecipeInternals::make(std::move(recipe));
    Model& model = result.quantized.model;
    Graph marked = graph_of(model);
    marked.metadata["octavo.tuning"] = ending_of(result);
    result.quantized.quantized_cost.bytes = onnx_size(marked);
    model = with_graph(model, std::move(marked), Internals::of(model).prepared);
    return result;
  }

  const Model& model_;
  SampleCache dataset_;
  const TuneOptions& options_;
  Deadline schedule_;
  std::optional<QuantizeJob> job_;
  std::optional<FittedNetwork> network_;
  std::optional<tuning::CandidateBuilder> builder_;
  std::vector<tuning::Goal> goals_;
  tuning::SearchSpace space_;
  tuning::Candidate best_;
  struct {
    Ints samples;
    std::vector<TunePoint> points;
    double reference = 0;
    int64_t candidates = 0;
    double passes = 0;
  } found_;
  bool checked_reference_ = false;
  std::optional<std::pair<double, double>> comparison_seconds_;
};

}  // namespace

TuneResult tune(const Model& model, const Dataset& dataset, const TuneOptions& options) {
  check_tune_options(options, dataset);
  if (std::error_code absent;
      !options.resume && std::filesystem::exists(options.checkpoint, absent)) {
    fail("{}: it holds the measurements of an unfinished search; go on with `resume`, or delete it",
         options.checkpoint);
  }
  return Tuner(model, dataset, options).run();
}

}  // namespace octavo
