// Compares two models under conditions that they will meet, and that samples seldom show:
//
// - Streamed. Each model's states are fed back from its own outputs, so errors add up over time.
// - 30 dB quieter. The waveforms are run at their own level and at that one, and judged together.
#pragma once

#include <vector>

#include "eval/comparison/comparator.h"
#include "eval/sample_runner.h"

namespace octavo {

// Runs the first samples of the dataset in order. Empty for a model without states or waveforms.
std::vector<OutputComparison> compare_under_conditions(const RunnerPair& runners,
                                                       const Dataset& dataset,
                                                       const ComparisonHints& hints,
                                                       Estimate estimate, const Observer& observer);

}  // namespace octavo
