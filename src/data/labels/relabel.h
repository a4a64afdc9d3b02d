// Views of a dataset with the same samples and other labels.
#pragma once

#include <memory>

#include "data/labels/class_names.h"
#include "octavo/dataset.h"

namespace octavo {

using SharedSamples = std::shared_ptr<const Dataset>;

// Gives classes the model's names and numbers, by match_classes(). Masks keep their numbers.
std::shared_ptr<Dataset> with_classes_of(SharedSamples dataset, const ModelClasses& model);

// Adds `offset` to each class number. In a mask, 255 (unlabelled) stays as it is, and a class that
// would fall below 0 becomes 255.
std::shared_ptr<Dataset> with_label_offset(SharedSamples dataset, int64_t offset);

std::shared_ptr<Dataset> without_labels(SharedSamples dataset);

// What the pixels of a dataset's masks hold.
enum class MaskLevels : uint8_t {
  kClasses,        // Class numbers, among which 255 marks unlabelled pixels.
  kBlackAndWhite,  // Only 0 and 255.
  kBlurred,        // 0 and 255, with greys at the edges.
};

MaskLevels classify_masks(const Dataset& dataset);  // Inspects up to 64 masks.

// These turn black-and-white and blurred masks into masks of 0 and 1, and leave the others alone.
void binarize_mask(Annotation& truth, MaskLevels levels);
SharedSamples with_binary_masks(SharedSamples dataset, MaskLevels levels);

}  // namespace octavo
