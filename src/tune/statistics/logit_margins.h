// Forecasts top-k accuracy or agreement on other samples from logit margins. A sample's margin is
//
//   m = logit[true class] - the k-th largest of the other logits,    and it is a hit if m > 0.
//
// For agreement, the true class is the float model's top class. A few flips of m's sign among
// hundreds of samples tell little. But every sample shows how far quantization moves m, and it is
// chance which samples lie nearest to 0. So the forecast counts the margins that cross a threshold,
// and averages that count over a window of thresholds near 0.
//
// With labels most flips cancel, since a near tie is as often won as lost, and their net count is
// mostly chance. So each flip counts as P(loss) - P(gain). Temperature scaling turns the margins
// into those probabilities.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tune/statistics/goal.h"

namespace octavo::tuning {

struct LogitMargin {
  double logits = 0;  // m. NaN if the true class has no score.
  // Whether the true class has rank k or k + 1. The temperature is fitted to such samples only.
  bool at_edge = true;
};

using LogitMargins = std::vector<LogitMargin>;                            // For each output.
LogitMargins logit_margins_of(const Goal& goal, const Outcome& outcome);  // `goal` must count hits.

// One model's score (100 for a hit, else 0) and margins on each sample.
struct Hits {
  std::span<const Score> scores;
  std::span<const LogitMargins> margins;
};

// Forecasts the score on `held_out` other samples. Returns nothing if no output's margins explain
// the scores, as with a custom metric, or if there are fewer than 40 samples.
std::optional<Forecast> forecast_hits(const Goal& goal, const Hits& model, const Hits& reference,
                                      int64_t held_out);

}  // namespace octavo::tuning
