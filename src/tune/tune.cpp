#include "octavo/tune.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/progress.h"
#include "data/datasets/sample_cache.h"
#include "eval/comparison/limits.h"
#include "eval/model_labels.h"
#include "formats/onnx/export.h"
#include "quant/calibration/gather.h"
#include "quant/network/shared_pass.h"
#include "quant/pipeline.h"
#include "quant/targets/target_profile.h"
#include "quant/verdict/float_fallback.h"
#include "session/internals.h"
#include "tune/deadline.h"
#include "tune/evaluator/checkpoint.h"
#include "tune/evaluator/fingerprint.h"
#include "tune/search/baselines.h"
#include "tune/search/guided.h"
#include "tune/search/search.h"
#include "tune/tune_goals.h"
#include "tune/tune_samples.h"

namespace octavo {
namespace {

using quant::Precision;

// The shares of a time limit that the work before and after the search may take.
constexpr double kMaxShareForQuantizing = 0.65;
constexpr double kMaxShareForVerdict = 0.3;

constexpr double kSecondsAfterInterrupt = 1;
constexpr int64_t kProbeSamples = 8;

// Returns the part of the cache for decoded samples. Under a memory limit, the search gets it all.
uint64_t bytes_for_samples(const TuneOptions& options) {
  return options.quantize.memory_limit == 0 ? options.cache_bytes / 3 : 0;
}

Ints first_of(Ints indices, int64_t count) {
  indices.resize(std::min(std::ssize(indices), count));
  return indices;
}

tuning::GuidedOptions guided_options(const TuneOptions& options, const quant::Choices& choices) {
  // The engine computes 16-bit layers in float, so they could beat fp32 only by chance.
  const Precision precision = options.raise_to == "int16" ? Precision::kInt16 : Precision::kFloat32;
  quant::check_choices({choices.scheme, choices.target, {}, {{"", {.precision = precision}}}});
  // Only some targets stay exact without headroom. In the others, int16 sums could saturate.
  return {{precision}, profile_of(choices.target).chooses_int16_depth};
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
        deadline_(options.quantize.observer, options.time_limit_seconds) {}

  TuneResult run() {
    const bool reconstructed = quantize();
    goals_ = goals_of(options_, *calibrated_,
                      *view_of(dataset_, first_of(split().calibration, kProbeSamples)));
    space_ = tuning::search_space_of(*network_, with_tuning(network_->choices(), recipe().tuning));
    if (recipe().tuning.refit) space_.weights = tuning::Weights::kRefitted;
    best_ = {space_.start, space_.weights};
    builder_.emplace(*network_, reconstructed ? calibrated_->calibration.samples : Samples(),
                     calibrated_->source.options);
    const bool finished = reconstructed && search();
    TuneResult result = judge(finished);
    if (finished && result.budget_met && result.quantized.collapsed &&
        !options_.quantize.settings.no_fallback) {
      bool mended = false;
      deadline_.stop_at(deadline_.limit());
      if (ran_to_end([&] { mended = fall_back(result.quantized); }) && mended) result = judge(true);
    }
    if (result.end == TuneEnd::kFinished && !options_.checkpoint.empty()) {
      std::error_code ignored;
      std::filesystem::remove(options_.checkpoint, ignored);
    }
    return result;
  }

 private:
  const quant::Recipe& recipe() const { return contents_of(calibrated_->recipe); }
  const SampleSplit& split() const { return calibrated_->calibration.split; }
  const std::optional<std::vector<MetricFactory>>& metrics() const {
    return calibrated_->comparison.options.metrics;
  }
  CompiledModel reference() const {
    return compile_reference(calibrated_->source, calibrated_->comparison.options);
  }

  // Makes the model that the search starts from. Returns false if time ran out: the model is then
  // calibrated on a few samples, and rounded to nearest.
  bool quantize() {
    QuantizeOptions options = options_.quantize;
    options.observer = deadline_.observer();
    const auto start = [&](SampleSplit samples, bool reconstructs) {
      SharedPass shared;
      calibrated_ = calibrate_model(model_, &dataset_, options, Work::kTuning, Outliers::kHoldOut,
                                    std::move(samples), reconstructs ? &shared : nullptr);
      network_.emplace(calibrated_->source.graph, recipe().choices,
                       reconstructs ? calibrated_->calibration.samples : Samples(),
                       calibrated_->source.options, &shared);
    };
    deadline_.stop_at(kMaxShareForQuantizing * deadline_.limit());
    if (ran_to_end([&] { start(split_for_tuning(dataset_, options_, options.observer), true); }))
      return true;
    if (deadline_.cancelled()) throw Error(ErrorKind::kInterrupted, "interrupted");
    warn(options.observer,
         "the time limit is too short even to calibrate, so the model is only a rough one; allow "
         "more time, or use fewer `samples`");
    deadline_.stop_at(Deadline::kNever);
    start(quick_split(dataset_), false);
    return false;
  }

  // Estimates the seconds that the verdict takes: a fixed part, and a part for each sample.
  std::pair<double, double> comparison_seconds() {
    if (comparison_seconds_) return *comparison_seconds_;
    constexpr double kTimingSeconds = 0.3;
    constexpr double kTimingRuns = 8;
    const Stopwatch watch;
    const CompiledModel model = reference();
    const auto run = [&](int64_t count) {
      const auto few = view_of(dataset_, first_of(split().held_out, count));
      return evaluate(model, *few, {.metrics = metrics()}).samples;
    };
    run(1);
    const double setup = watch.seconds();
    const auto count = static_cast<double>(run(int64_t{2} * model.options().threads));
    const double each = (watch.seconds() - setup) / count;
    return comparison_seconds_.emplace(3 * setup + kTimingSeconds + kTimingRuns * each, 2 * each);
  }

  // Identifies the search, so that a checkpoint of another one is refused.
  uint64_t fingerprint(const Ints& samples) const {
    tuning::Fingerprint hash;
    hash.add(tuning::fingerprint_of(network_->build(space_.start).graph));
    hash.add(samples);  // They are in the order of their contents.
    for (const int64_t index : first_of(samples, kProbeSamples)) {
      const Annotation truth = dataset_.read(index).truth;
      hash.add(truth.label);
      for (const LabelledBox& box : truth.boxes) hash.add(box.label);
      if (truth.target) hash.add(truth.target);
    }
    const MetricOptions& scoring = options_.quantize.scoring;
    hash.add(scoring.decoder);
    hash.add(Ints{scoring.output, scoring.ignore_label, scoring.classes});
    hash.add(std::vector{scoring.score_threshold, scoring.nms_threshold});
    for (const tuning::Goal& goal : goals_) hash.add(goal.metric);
    return hash.value();
  }

  void open(tuning::Checkpoint& checkpoint) const {
    if (options_.resume && std::filesystem::exists(options_.checkpoint)) return checkpoint.load();
    if (options_.resume) {
      warn(deadline_.observer(),
           fmt::format("there is no {}, so the search starts afresh", options_.checkpoint));
    }
    checkpoint.save();
  }

  void run_guided(tuning::Search& search) const {
    guided_search(search, guided_options(options_, space_.start));
    const tuning::Point* faster = lost_to_margin(search);
    if (faster == nullptr) return;
    warn(deadline_.observer(),
         fmt::format("the candidate '{}' is {:.2f} times as fast and met the goals on the search's "
                     "samples, but too narrowly to be likely to on others; more data or a wider "
                     "budget would allow it",
                     faster->label,
                     search.points()[search.chosen()].latency_ms / faster->latency_ms));
  }

  void run_strategy(tuning::Search& search) const {
    if (options_.strategy == "guided") return run_guided(search);
    const quant::Statistics statistics =
        quant::gather_statistics(network_->float_graph(), space_.start.target,
                                 calibrated_->calibration.samples, calibrated_->source.options);
    if (options_.strategy == "sweep")
      return sweep_search(search, statistics,
                          {options_.threshold_step, options_.threshold_boundary});
    halving_search(search, statistics, {options_.max_iter_per_node, options_.acc_drop_skip});
  }

  TunePoint point_of(const tuning::Search& search, size_t index) const {
    const tuning::Point& point = search.points()[index];
    return {point.label, point.scores[0].value, point.latency_ms, all_met(goals_, point.scores),
            index == search.chosen()};
  }

  void report_status(const tuning::Search& search) {
    const tuning::Comparison& found = search.best_scores()[0];
    if (!std::exchange(checked_reference_, true)) check_reference(search.best_scores());
    if (!options_.on_status) return;
    options_.on_status({point_of(search, search.chosen()), goals_[0].metric, found.reference,
                        search.candidates(),
                        std::clamp(deadline_.seconds_left(), 0.0, search.seconds_left())});
  }

  void check_reference(const tuning::Scores& scores) const {
    for (size_t i = 0; i < goals_.size(); ++i) {
      const tuning::Goal& goal = goals_[i];
      const double score = scores[i].reference;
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
      warn(deadline_.observer(),
           fmt::format("the goal of {:g} is out of reach: the float model's own {} is {:.4g}",
                       goal.limit, goal.metric, score));
    }
  }

  // Returns whether the search finished, rather than being stopped.
  bool search() {
    if (options_.time_limit_seconds) {
      const auto [fixed, each] = comparison_seconds();
      const double wanted = fixed + each * static_cast<double>(split().held_out.size());
      deadline_.stop_at(deadline_.limit() -
                        std::min(wanted, kMaxShareForVerdict * deadline_.limit()));
    }
    const Ints& samples = search_indices_ = samples_to_search(split());
    const auto searched = view_of(dataset_, samples);
    const SharedSamples data =
        metrics() && metrics()->empty()
            ? searched
            : labelled_for(reference(), *searched, options_.quantize.scoring);
    const QuantizerOptions& engine = calibrated_->source.options;
    std::optional<tuning::Search> search;
    const auto check_progress = [&] {
      deadline_.check_progress("tuning", search->measured(),
                               search->measured() + 1 + std::llround(search->expected()));
    };
    tuning::EngineEvaluator evaluator(
        calibrated_->source.graph, *builder_, space_, goals_,
        evaluation_set_of(calibrated_->source.graph, *data, std::ssize(split().held_out)),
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
    for (size_t i = 0; i < search->points().size(); ++i) points_.push_back(point_of(*search, i));
    if (!points_.empty()) search_reference_ = search->best_scores()[0].reference;
    candidates_ = search->candidates();
    passes_ = evaluator.passes();
    return finished;
  }

  // Compares the best candidate with float, on as many held-out samples as `seconds` allow.
  QuantizeResult compare(double seconds) {
    const Stopwatch watch;
    QuantizedGraph best = builder_->build(best_.choices, best_.weights);
    seconds -= watch.seconds();
    Ints held_out = split().held_out;
    if (std::isfinite(seconds)) {
      const auto [fixed, each] = comparison_seconds();
      const double affordable =
          std::min((seconds - fixed) / each, static_cast<double>(held_out.size()));
      held_out = first_of(held_out, std::max(static_cast<int64_t>(affordable), kProbeSamples));
    }
    return compare_with_float(*calibrated_, std::move(best), held_out,
                              verdict_metrics(goals_, std::ssize(held_out)));
  }

  // A goal watches one figure, and may be met while another output is ruined. Returns whether some
  // layers of the best candidate fell back to float.
  bool fall_back(const QuantizeResult& collapsed) {
    const auto with_float = [&](const quant::LayerNames& names) {
      tuning::Candidate candidate = best_;
      candidate.weights = tuning::Weights::kRefitted;
      for (size_t i = 0; i < space_.layers.size(); ++i) {
        if (!names.contains(space_.layers[i].name)) continue;
        candidate.choices.layers[space_.layers[i].name] = {.precision = Precision::kFloat32,
                                                           .reason = quant::kFallbackReason};
        candidate.layer_reasons[i] = quant::kFallbackReason;
      }
      return candidate;
    };
    const auto build = [&](const quant::LayerNames& names, FallbackTrial trial) {
      return builder_->build(with_float(names).choices, trial == FallbackTrial::kRanking
                                                            ? tuning::Weights::kNearest
                                                            : tuning::Weights::kRefitted);
    };
    const Strings layers =
        find_float_layers(*calibrated_, collapsed, builder_->build(best_.choices, best_.weights),
                          build, deadline_.observer());
    if (!layers.empty()) best_ = with_float({layers.begin(), layers.end()});
    return !layers.empty();
  }

  TuneResult judge(bool finished) {
    deadline_.stop_at(Deadline::kNever);
    std::optional<QuantizeResult> compared;
    if (deadline_.cancelled() ||
        !ran_to_end([&] { compared = compare(deadline_.seconds_left()); })) {
      deadline_.never_stop();
      compared = compare(std::min(kSecondsAfterInterrupt, deadline_.seconds_left()));
    }
    TuneResult result{std::move(*compared)};
    result.end = deadline_.cancelled() ? TuneEnd::kInterrupted
                 : finished            ? TuneEnd::kFinished
                                       : TuneEnd::kTimeLimit;
    result.verdicts = take_verdicts(goals_, result.quantized.evaluation);
    result.budget_met = std::ranges::all_of(result.verdicts, &TuneVerdict::met);
    result.changes = list_changes(space_, best_);
    result.points = points_;
    result.search_indices = search_indices_;
    result.search_reference = search_reference_;
    result.candidates = candidates_;
    result.passes = passes_;

    quant::Recipe tuned = recipe();
    tuned.tuning = tuning_between(network_->choices(), best_.choices);
    tuned.tuning.refit = best_.weights == tuning::Weights::kRefitted;
    result.quantized.recipe = RecipeInternals::make(std::move(tuned));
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
  Deadline deadline_;
  std::optional<CalibratedModel> calibrated_;
  std::optional<ReconstructedNetwork> network_;
  std::optional<tuning::CandidateBuilder> builder_;
  std::vector<tuning::Goal> goals_;
  tuning::SearchSpace space_;
  tuning::Candidate best_;
  Ints search_indices_;
  std::vector<TunePoint> points_;
  double search_reference_ = 0;
  int64_t candidates_ = 0;
  double passes_ = 0;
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
