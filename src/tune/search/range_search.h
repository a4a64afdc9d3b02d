// Tunes the quantization ranges of activations, which costs no inference time.
#pragma once

#include <optional>

#include "tune/search/sensitivity.h"

namespace octavo::tuning {

// Estimates the outputs' error with each range widened or narrowed, and compares the sets of the
// best 1, 4, 16, ... changes by successive halving. Returns the winner if it beats `candidate` by
// two standard errors. `sensitivity` must be the analysis of `candidate`.
std::optional<Candidate> better_ranges(Search& search, const Candidate& candidate,
                                       const SensitivityAnalysis& sensitivity);

}  // namespace octavo::tuning
