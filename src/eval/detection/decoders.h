// Decoders, which read boxes and scores from the output layouts of YOLO, SSD, DETR and FastestDet.
#pragma once

#include <string>
#include <vector>

#include "eval/detection/detection.h"

namespace octavo {

// Throws for a name that is neither empty nor a decoder's.
void check_decoder_name(const std::string& name);

// Returns `options` with an unset decoder or class count filled in from the model's metadata.
MetricOptions scoring_for(const Outcome& outcome, MetricOptions options);

// Returns the name of the decoder that reads this outcome, or "" if there is none.
std::string decoder_for(const Outcome& outcome, const MetricOptions& options);

// Returns the boxes that score above options.score_threshold, before non-maximum suppression. Some
// decoders repeat a box for each class above the threshold, and others give only its best class. If
// the options name no decoder, the outputs decide. Throws if the decoder cannot read them.
Candidates decode_candidates(const std::vector<Tensor>& outputs, const ImagePlacement& placement,
                             const MetricOptions& options);

}  // namespace octavo
