// The elementwise error measures of `check`, which are those of the Movidius NCSDK's mvNCCheck.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "octavo/comparison.h"

namespace octavo {

// Percentages, keyed by the measure's name.
using Limits = std::map<std::string, double>;

// Returns tight limits for a model that computes as its reference does, wide ones if `quantized`.
Limits default_limits(bool quantized);

// Throws for an override whose name is not in `limits`, or whose value is negative or NaN.
Limits with_overrides(Limits limits, const Limits& overrides);

// With d = |result - expected|, returns max_error, mean_error and l2_error (the maximum, mean and
// RMS of d, in percent of max |expected|), wrong_values (the percentage of elements whose d, in
// that unit, is over the limit "tolerance") and sum_difference (the sum of d, which has no limit).
// An infinity matches only itself. A NaN on either side makes every measure NaN.
std::vector<Measure> measure_closeness(std::span<const float> result,
                                       std::span<const float> expected, const Limits& limits);

}  // namespace octavo
