// Mean intersection over union (mIoU) of masks: the mean over classes of TP / (TP + FP + FN).
#pragma once

#include <memory>

#include "octavo/metric.h"

namespace octavo {

// Scores at the mask's resolution, on the pixels that the model saw, with nearest-neighbour
// upsampling. The output holds a score per class (channels first or last), or class numbers, or one
// foreground score. In the last case, every mask value but 0 is foreground.
std::unique_ptr<Metric> make_mean_iou(const MetricOptions& options);

}  // namespace octavo
