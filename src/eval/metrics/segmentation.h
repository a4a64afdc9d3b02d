// Mean intersection over union of predicted and true masks.
#pragma once

#include <memory>

#include "octavo/metric.h"

namespace octavo {

// Scores at the mask's resolution: each of its pixels that the model saw takes the nearest output.
// The output has a score per class, channels first or last; or class numbers; or one score for the
// foreground, and then any mask level but 0 is foreground.
std::unique_ptr<Metric> make_mean_iou(const MetricOptions& options);

}  // namespace octavo
