// Turns a layer-by-layer comparison into Findings: diagnoses in plain words, with remedies.
#pragma once

#include <vector>

#include "octavo/comparison.h"

namespace octavo {

// Less clipping than this is not reported: calibration itself leaves rare values outside the range.
constexpr double kNotableClippedPercent = 2;

// Reports the first three layers that diverge (LayerCheck::diverges), or else the three with the
// largest errors. Up to three layers with notable clipping follow, from before the first that
// diverges. `against_interpreter` says that the reference was the same model on the interpreter: a
// divergence is then blamed on the engine, and the largest errors are not reported.
std::vector<Finding> layer_findings(const std::vector<LayerCheck>& layers,
                                    bool against_interpreter);

// Prepends a finding if `percent`, the share of the model's input that is clipped, is notable,
// unless a finding already advises checking the preprocessing.
void add_clipped_input(double percent, std::vector<Finding>& findings);

}  // namespace octavo
