// What a tuned model has to achieve.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/statistics/comparison.h"

namespace octavo::tuning {

struct Goal {
  enum class Kind : uint8_t { kMaxDrop, kTargetAccuracy, kMinAgreement, kMinSqnr };

  Kind kind = Kind::kMaxDrop;
  double limit = 0;
  std::string metric;
  bool percentage = true;
  bool higher_is_better = true;
  bool needs_reference = false;  // Whether the metric reads Outcome::reference.
  MakeMetric make;
  int64_t unseen = 0;  // The samples that will give the verdict, if that is known.

  // Whether the score is the percentage of samples that are right.
  bool counts_hits() const;

  // How the samples are divided to find the spread of the score.
  Folding folding(int64_t samples) const;

  // How much better `score` is than `other`, in the metric's units.
  double lead(double score, double other) const {
    return higher_is_better ? score - other : other - score;
  }

  // How much worse: in points of a percentage, or else in percent of `other`.
  double drop(double score, double other) const;

  // With a margin, the goal must also hold for a score that is so many standard errors worse than
  // the forecast, but never by all that the goal allows. A drop must stay under its limit, unless
  // there is none at all; any other goal is met by reaching it.
  double shortfall(const Comparison& found, double margin = 0) const;
  bool met(const Comparison& found, double margin = 0) const;

  // Roughly how many times as much noise the model has as the goal leaves room for.
  double excess(const Comparison& found, double margin) const;
};

struct Judgement {
  double measured = 0;  // What the limit applies to.
  Interval interval;
  bool met = false;
  bool resolved = false;
  std::optional<int64_t> samples_needed;
};

Judgement judge(const Goal& goal, const Comparison& found, int64_t samples);

// A comparison for each goal.
using Scores = std::vector<Comparison>;

bool all_met(const std::vector<Goal>& goals, const Scores& reading, double margin = 0);

}  // namespace octavo::tuning
