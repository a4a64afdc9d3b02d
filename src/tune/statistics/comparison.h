// A model's score beside the float model's on the same samples, and how far chance could move it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "octavo/metric.h"

namespace octavo::tuning {

using MakeMetric = std::function<std::unique_ptr<Metric>()>;

struct Interval {
  double low = 0;
  double high = 0;
};

// The score that a verdict on other samples is expected to find, if the float model's is the same.
struct Forecast {
  double value = 0;
  double error = 0;  // Standard, with the chance in both sets of samples.
};

struct Comparison {
  double value = 0;  // Not a number if the metric gave no score.
  double reference = 0;
  double error = 0;     // The standard error of their difference.
  Interval difference;  // With 95% confidence, for value - reference.
  Interval own;         // Likewise for the value by itself.
  Forecast forecast;    // Only a search makes one.
};

// Metrics are opaque, so their spread is found by scoring disjoint folds of the samples apart.
// Where a score is the percentage of samples that are hits, each sample is a fold.
struct Folding {
  int64_t folds = 1;
  bool hits = false;

  static Folding of(int64_t samples, bool hits);
};

// Scores: the main score of all the samples, and then that of each fold. Samples are numbered from
// 0.
class FoldedMetric : public Metric {
 public:
  FoldedMetric(const MakeMetric& make, Folding folding);

  void add(const Outcome& outcome) override;
  std::vector<Score> scores() const override;

 private:
  std::vector<std::unique_ptr<Metric>> metrics_;
};

// Both are the scores of a FoldedMetric.
Comparison compare(std::span<const Score> model, std::span<const Score> reference, Folding folding);

struct Mean {
  double value = 0;
  double error = 0;  // Infinite for fewer than two numbers.
};

Mean mean_of(std::span<const double> numbers);

}  // namespace octavo::tuning
