// Views of a dataset with the same samples and other labels.
#pragma once

#include <memory>

#include "data/labels/class_names.h"
#include "octavo/dataset.h"

namespace octavo {

using SharedSamples = std::shared_ptr<const Dataset>;

// Its classes get the model's numbers, by match_classes(), and the model's names.
std::shared_ptr<Dataset> with_classes_of(SharedSamples dataset, const ModelClasses& model);

// In a mask, unlabelled pixels stay so, and an offset of -1 makes class 0 unlabelled.
std::shared_ptr<Dataset> with_label_offset(SharedSamples dataset, int64_t offset);

std::shared_ptr<Dataset> without_labels(SharedSamples dataset);

// Masks that were saved in black and white, as 0 and 255, become masks of 0 and 1. It takes up to
// 64 masks to tell: in a mask of classes, 255 marks the pixels that do not count.
SharedSamples with_binary_masks(SharedSamples dataset);

}  // namespace octavo
