// Better ranges, which cost no time.
#pragma once

#include <optional>

#include "tune/search/sensitivity.h"

namespace octavo::tuning {

// Screens wider and narrower ranges for every group, and races the promising ones on the whole
// network. Nothing unless the winner is clearly better than `draft`, which `screening` is of.
std::optional<Candidate> better_ranges(Search& search, const Candidate& draft,
                                       const SensitivityAnalysis& screening);

}  // namespace octavo::tuning
