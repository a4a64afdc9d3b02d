// Saying in plain words what a comparison of layers shows, and what to do about it.
#pragma once

#include <vector>

#include "octavo/comparison.h"

namespace octavo {

// Calibration itself leaves a few rare values outside the range.
constexpr double kNotableClippedPercent = 2;

// First the layers that diverge, in order, or else those that err most; then others that clip much.
// `engine_on_trial` says that the reference was the interpreter, so the model cannot be at fault.
std::vector<Finding> layer_findings(const std::vector<LayerCheck>& layers, bool engine_on_trial);

// Puts a finding first, if this percentage of the model's input is notable.
void add_clipped_input(double percent, std::vector<Finding>& findings);

}  // namespace octavo
