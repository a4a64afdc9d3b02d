// Tunes the quantization ranges of activations, which costs no inference time.
#pragma once

#include <optional>

#include "tune/search/sensitivity.h"

namespace octavo::tuning {

// Estimates the outputs' error with each range widened or narrowed, and compares bundles of the
// best changes by successive halving. Returns the winner if it beats `candidate` by two standard
// errors. `sensitivity` must be the analysis of `candidate`.
std::optional<Candidate> better_ranges(Search& search, const Candidate& candidate,
                                       const SensitivityAnalysis& sensitivity);

}  // namespace octavo::tuning
