// Turns a layer-by-layer comparison into Findings: diagnoses in plain words, with remedies.
#pragma once

#include <vector>

#include "octavo/comparison.h"

namespace octavo {

// Calibration itself leaves a few rare values outside the range.
constexpr double kNotableClippedPercent = 2;

// Reports the layers that diverge (LayerCheck::diverges), or else those with the largest errors,
// and then earlier layers whose quantizers clip many values. If the reference was the interpreter,
// a divergence is the engine's fault and not the model's.
std::vector<Finding> layer_findings(const std::vector<LayerCheck>& layers,
                                    bool against_interpreter);

// Prepends a finding if `percent`, the share of the model's input that is clipped, is notable.
void add_clipped_input(double percent, std::vector<Finding>& findings);

}  // namespace octavo
