// The accuracy goals of `tune`, such as a maximum drop in top-1, and whether a score meets them.
#pragma once

#include <string>
#include <vector>

#include "octavo/tune.h"
#include "tune/statistics/comparison.h"

namespace octavo::tuning {

struct Goal {
  enum class Kind : uint8_t { kMaxDrop, kTargetAccuracy, kMinAgreement, kMinSqnr };

  Kind kind = Kind::kMaxDrop;
  double limit = 0;        // The largest drop() for kMaxDrop, and else the score to reach.
  std::string metric;      // The name of the score, such as "agreement".
  bool percentage = true;  // Whether the score is in percent.
  bool higher_is_better = true;
  bool needs_reference = false;  // Whether the metric reads the float model's outputs.
  MakeMetric make;               // Makes a new instance of the metric.
  int64_t held_out = 0;          // The number of samples that will give the verdict; 0 if unknown.

  // Whether the score is a percentage of hits, which are samples that the model gets right.
  bool counts_hits() const;

  // How the samples are divided into folds to estimate the score's variance.
  Folding folding(int64_t samples) const;

  // How much better `score` is than `other`, in the metric's units.
  double advantage(double score, double other) const {
    return higher_is_better ? score - other : other - score;
  }

  // How much worse `score` is: in points if it is a percentage, or else in percent of `other`.
  double drop(double score, double other) const;

  // How far the score misses the limit; negative if it passes. A drop must stay under its limit,
  // unless that is 0, whereas any other goal is met by reaching its limit.
  //
  // `sigmas` asks for a safety margin: the goal must also hold for a score that is so many standard
  // errors worse than observed.forecast. That margin is capped at 7/8 of the loss that the goal
  // allows if it counts hits, and at half otherwise.
  double shortfall(const Comparison& observed, double sigmas = 0) const;
  bool met(const Comparison& observed, double sigmas = 0) const;

  // Estimates the outputs' squared error, divided by the largest that would meet the goal with the
  // safety margin. A result of 2 means that the error must be halved.
  double noise_ratio(const Comparison& observed, double sigmas) const;
};

// Returns the final verdict on a goal, from a comparison on this many held-out samples.
TuneVerdict judge(const Goal& goal, const Comparison& observed, int64_t samples);

// A comparison for each goal.
using Scores = std::vector<Comparison>;

bool all_met(const std::vector<Goal>& goals, const Scores& scores, double sigmas = 0);

}  // namespace octavo::tuning
