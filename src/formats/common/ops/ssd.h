// The PriorBox and DetectionOutput layers of SSD (Liu et al. 2016), which Caffe and OpenVINO share.
// Priors are the anchor boxes; DetectionOutput decodes offsets from them and applies non-maximum
// suppression. Both are built from standard operators, so that a detector can be exported whole.
#pragma once

#include <vector>

#include "formats/common/filled_bytes.h"
#include "ir/builder.h"

namespace octavo::ssd {

// A width and a height, in pixels unless it is a number of cells.
struct Size {
  float width = 0;
  float height = 0;
};

// The boxes of one cell: for each of `min_sizes` a square of that side, one of side sqrt(min * max)
// if there are `max_sizes`, and a box of the first square's area for each aspect ratio but 1.
struct PriorSizes {
  Floats min_sizes;
  Floats max_sizes;
  Floats aspect_ratios;
  bool flip = false;  // Whether each aspect ratio also gives a box of the inverse ratio.
  bool larger_square_last = false;  // Whether the max square follows the aspect ratios' boxes.
};
std::vector<Size> prior_sizes(const PriorSizes& sizes);

struct PriorGrid {
  Size cells;  // The feature map's columns and rows.
  Size image;
  Size step;            // The distance between cells. 0 spreads them evenly over the image.
  float offset = 0.5F;  // The boxes' center within a cell, as a fraction of the step.
  bool clip = false;    // Whether the corners are clamped to [0, 1].
  Floats variances;     // One or four factors for the predicted offsets. Empty means 0.1.
};

// Returns [2, cells * boxes * 4]: the corners as fractions of the image, then their variances.
Tensor prior_boxes(const PriorGrid& grid, const std::vector<Size>& boxes, FilledBytes& filled);

// How the offsets change a prior. kCorner adds them to its corners, kCenterSize moves its center
// and scales its size, and kCornerSize adds them to its corners in units of its size.
enum class BoxCode { kCorner, kCenterSize, kCornerSize };

struct DetectionOutput {
  int64_t classes = 0;         // 0 takes the number from the shape of the scores.
  int64_t background = 0;      // The class that is never reported.
  bool share_location = true;  // Whether all classes share one set of offsets.
  BoxCode code = BoxCode::kCorner;
  bool variance_in_target = false;  // If true, the offsets are not multiplied by the variances.
  Size image;  // The image's size if priors are in pixels, each after an ignored index; else 0.
  float score_threshold = 0;    // Only boxes that score above it are kept.
  float overlap_threshold = 0;  // The intersection over union above which a box is suppressed.
  int64_t max_per_class = -1;   // Before suppression. 0 or less is no limit, here and below.
  int64_t max_per_image = -1;   // After suppression.
  bool clip_before = false;     // These clamp the corners to [0, 1], before or after suppression.
  bool clip_after = false;
};

// All shapes must be static. `priors` is as from prior_boxes(), with a batch axis in front. For
// each image and prior, `scores` has a number per class, and `offsets` four, or four per class
// without `share_location`. Returns [1, 1, rows, 7]: image, class, score, left, top, right, bottom,
// ordered by image, class and falling score. There is a row for each possible detection. Unused
// rows are zeros, except that the first of them has image -1.
ValueId detection_output(Builder& b, const DetectionOutput& layer, ValueId offsets, ValueId scores,
                         ValueId priors);

}  // namespace octavo::ssd
