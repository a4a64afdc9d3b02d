// The preprocessing options of OpenVINO's Model Optimizer. As there, they go into the graph, and
// the inputs keep their type and layout.
#pragma once

#include "cli/options/arguments.h"
#include "octavo/model.h"

namespace octavo::cli {

// Whether --mean-values, --scale-values or --reverse-input-channels is given. Beside them, --scale
// is Model Optimizer's too: one divisor for every input.
bool uses_model_optimizer(const Arguments& arguments);

// Adds nodes that reverse the channels, subtract the mean and divide by the scale, in that order,
// each if asked for. Does nothing unless uses_model_optimizer(). Throws if --preset, --range,
// --mean or --channel-order is given too.
void apply_model_optimizer(Model& model, const Arguments& arguments);

}  // namespace octavo::cli
