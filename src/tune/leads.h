// What a percentage of hits is likely to be on other samples.
//
// A few flips among hundreds of samples tell little. But every sample shows how far the noise moves
// the right class's lead over its rivals, and where exactly the float model's leads lie around zero
// is chance. So flips are counted at every threshold near zero, and averaged.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tune/goal.h"

namespace octavo::tuning {

// For each output, by how many logits the sample is a hit for a goal that counts hits. It is not a
// number where the output has no score for the right class.
using Leads = std::vector<double>;
Leads leads_of(const Goal& goal, const Outcome& outcome);

// One model's findings, for each sample.
struct Hits {
  std::span<const Score> scores;
  std::span<const Leads> leads;
};

// For a verdict on `unseen` samples. Nothing if no output's leads account for the scores, as with a
// metric of the caller's own.
std::optional<Forecast> forecast_hits(const Goal& goal, const Hits& model, const Hits& reference,
                                      int64_t unseen);

}  // namespace octavo::tuning
