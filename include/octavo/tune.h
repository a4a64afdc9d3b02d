// Searches for the fastest quantized model within an accuracy budget. See docs/reference/tune.md.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/model.h"
#include "octavo/quantize.h"

namespace OCTAVO_PUBLIC octavo {

// A candidate model that was scored on all the search's samples. Those are the samples left after
// calibration and holding out, plus the calibration samples if these outnumber them.
struct TunePoint {
  std::string label;  // The change that produced it.
  double value = 0;   // The score that the first goal is about.
  double latency_ms = 0;
  bool within_budget = false;  // It meets every goal on the search's samples.
  bool chosen = false;         // The search chose it as the best.
};

struct TuneStatus {
  TunePoint best;
  std::string metric;       // The name of the score in best.value.
  double reference = 0;     // The float model's score.
  int64_t candidates = 0;   // How many have been tried.
  double seconds_left = 0;  // An estimate.
};

struct TuneOptions {
  // The settings of the starting model. max_drop and target_accuracy apply to the first score of
  // its first metric.
  QuantizeOptions quantize;

  // The goals, which make up the budget. All that are given must hold. The loss against the float
  // model's score must be zero or under max_drop. With no goal, labelled data gets a max_drop of 1.
  std::optional<double> max_drop;         // In points for a percentage, else relative in %.
  std::optional<double> target_accuracy;  // In the metric's own units.
  std::optional<double> min_agreement;    // Percent of classes or boxes equal to the float model's.
  std::optional<double> min_sqnr_db;      // Of the worst output.

  std::optional<bool> metric_is_percentage;  // Sets max_drop's unit, for a custom metric.

  // How many samples are held out of the search, for the verdict. The default is half the dataset,
  // but if it has a training split (DatasetInfo::training_samples), at most the other samples.
  std::optional<int64_t> holdout;

  // "guided" makes the cheapest changes that meet the goals, by each layer's error and time.
  // "sweep" trims all ranges, and then returns the worst layers to float. "halving" narrows one
  // tensor's range at a time. Only "guided" seeks speed.
  std::string strategy = "guided";
  std::string raise_to;  // For "guided": layers that need it go to "fp32" (if empty) or "int16".
  // For "sweep", which tries ranges that cover 100% of the samples, then less by this step, down to
  // the boundary. Both are in percent.
  double threshold_step = 0.5;
  double threshold_boundary = 95;
  // For "halving": the most times that one tensor's range is halved, and the drop from the best
  // score so far, in the units of max_drop, past which it moves on to the next tensor.
  int64_t max_iter_per_node = 3;
  double acc_drop_skip = 5;

  std::optional<double> time_limit_seconds;  // For the whole call. A short one may be overrun.
  uint64_t cache_bytes = uint64_t{1} << 30;  // For reusing samples and activations; 0 keeps none.

  // An optional file that keeps what has been measured, and is removed once the search has run to
  // its end. If it exists, tune() continues from it with `resume`, and throws without.
  std::string checkpoint;
  bool resume = false;

  std::function<void(const TuneStatus&)> on_status;  // After each candidate.
};

// How one goal fared on the samples that the search never saw.
struct TuneVerdict {
  std::string goal;  // "max_drop", "target_accuracy", "min_agreement" or "min_sqnr"
  std::string metric;
  double limit = 0;
  double measured = 0;  // What the limit applies to: the drop, or else the score.
  double low = 0;       // Its 95% confidence interval. For a drop, the samples are paired.
  double high = 0;
  bool relative = false;  // The drop is in percent of the float model's score.
  bool met = false;
  bool resolved = false;  // The whole interval lies on one side of the limit.

  // If not resolved, about how many held-out samples it would take. Empty if `measured` is `limit`.
  std::optional<int64_t> samples_needed;
};

// One way in which the result differs from the model that the search started from.
struct TuneChange {
  std::string name;  // A layer's, or a tensor's.
  // "range" (of an activation), "weight_range" (to which a layer's weights are clipped),
  // "precision", or "headroom" (a bound on its weights that allows 16-bit sums on AVX2).
  std::string kind;
  std::string from;
  std::string to;
  std::string reason;
};

enum class TuneEnd { kFinished, kTimeLimit, kInterrupted };

struct TuneResult {
  // The best model and its recipe, compared with the float model on the held-out samples.
  QuantizeResult quantized;

  bool budget_met = false;  // Every verdict is met. quantized.collapsed may still be set.
  TuneEnd end = TuneEnd::kFinished;
  std::vector<TuneVerdict> verdicts;
  std::vector<TuneChange> changes;
  std::vector<TunePoint> points;  // In the order found. Empty if it was stopped before the first.

  std::vector<int64_t> search_indices;  // The search's samples, as indices into the dataset.
  double search_reference = 0;  // The float model's score on them, to set the points against.

  int64_t candidates = 0;  // How many were tried, including those judged on only some samples.
  double passes = 0;       // The cost of the search's inference, in passes over all its samples.
};

// If the observer cancels once there is a quantized model, this returns the best so far rather
// than throw. The model's metadata has "octavo.tuning", which says how the search ended.
TuneResult tune(const Model& model, const Dataset& dataset, const TuneOptions& options = {});

}  // namespace octavo
