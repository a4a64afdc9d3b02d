// The classic measures of how far a tensor is from the expected one.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "octavo/comparison.h"

namespace octavo {

// By the measure's name.
using Limits = std::map<std::string, double>;

// What is expected of a model that computes as its reference does, or of a quantized one.
Limits default_limits(bool quantized);

// Throws for a name that has no default, and for a negative value.
Limits with_overrides(Limits limits, const Limits& overrides);

// max_error, mean_error, wrong_values and l2_error, in percent, and sum_difference. An infinity
// matches only itself, and a NaN nothing.
std::vector<Measure> measure_closeness(std::span<const float> result,
                                       std::span<const float> expected, const Limits& limits);

}  // namespace octavo
