// What a percentage of hits is likely to be on other samples.
//
// A few flips among hundreds of samples tell little. But every sample shows how far the noise moves
// the right class's lead over its rivals, and where exactly the float model's leads lie around zero
// is chance. So flips are counted at every threshold near zero, and averaged.
//
// Under labels most flips cancel, since a near tie is as often won as lost. Counting what is left
// would be mostly chance, so each flip is weighed by the odds that it is a loss instead.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tune/statistics/goal.h"

namespace octavo::tuning {

// For a goal that counts hits.
struct LogitMargin {
  double logits = 0;    // By how many it is a hit. Not a number if the right class has no score.
  bool at_edge = true;  // Whether no class lies between the right one and the rival that decides.
};

using LogitMargins = std::vector<LogitMargin>;  // For each output.
LogitMargins leads_of(const Goal& goal, const Outcome& outcome);

// One model's findings, for each sample.
struct Hits {
  std::span<const Score> scores;
  std::span<const LogitMargins> leads;
};

// For a verdict on `unseen` samples. Nothing if no output's leads account for the scores, as with a
// metric of the caller's own.
std::optional<Forecast> forecast_hits(const Goal& goal, const Hits& model, const Hits& reference,
                                      int64_t unseen);

}  // namespace octavo::tuning
