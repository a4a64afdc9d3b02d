// A model's score beside the float model's on the same samples, with 95% confidence intervals.
//
// A metric is a black box, so its variance is estimated by batch means: it is scored on disjoint
// folds of the samples, and Student's t interval is taken over the folds' scores. If the score is a
// percentage of hits (correct samples), each sample is a fold. The score then has Wilson's
// interval, and the difference the adjusted Wald interval for paired proportions (Bonett and Price
// 2012).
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

// The score that is expected on the held-out samples, if the float model scores the same there.
struct Forecast {
  double value = 0;
  double error = 0;  // The standard error, from sampling both the search's set and that one.
};

struct Comparison {
  double value = 0;      // NaN if the metric gave no score.
  double reference = 0;  // The float model's score.
  double error = 0;      // The standard error of their difference.
  Interval difference;   // Of value - reference.
  Interval own;          // Of value.
  Forecast forecast;     // Set only during a search.
};

struct Folding {
  int64_t folds = 1;  // Sample i is in fold i % folds.
  bool hits = false;  // Whether the score is a percentage of hits.
};

// Wraps a metric. scores() gives the main score of all the samples, and then that of each fold.
class FoldedMetric : public Metric {
 public:
  FoldedMetric(const MakeMetric& make, Folding folding);

  void add(const Outcome& outcome) override;
  std::vector<Score> scores() const override;

 private:
  std::vector<std::unique_ptr<Metric>> metrics_;
};

// `model` and `reference` are the scores() of two FoldedMetrics.
Comparison compare(std::span<const Score> model, std::span<const Score> reference, Folding folding);

struct Mean {
  double value = 0;
  double error = 0;  // The standard error; infinite for fewer than two numbers.
};

Mean mean_of(std::span<const double> numbers);

}  // namespace octavo::tuning
