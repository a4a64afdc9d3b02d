// The layouts in which detectors give their boxes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "eval/detection/detection.h"

namespace octavo {

// Throws for a name that is neither empty nor a decoder's.
void check_decoder_name(const std::string& name);

// `options` with what the model's metadata says, where they leave that open.
MetricOptions scoring_for(const Outcome& outcome, MetricOptions options);

// The name of the decoder that reads this outcome. Empty if there is none.
std::string decoder_for(const Outcome& outcome, const MetricOptions& options);

// Every box and class that scores above the threshold.
Candidates decode_candidates(const std::vector<Tensor>& outputs, const ImagePlacement& placement,
                             const MetricOptions& options);

}  // namespace octavo
