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

// The boxes of one cell: for each of `min_sizes` a square, a larger square if there are
// `max_sizes`, and a box for each aspect ratio.
struct PriorSizes {
  Floats min_sizes;
  Floats max_sizes;
  Floats aspect_ratios;
  bool flip = false;
  bool larger_square_last = false;
};
std::vector<Size> prior_sizes(const PriorSizes& sizes);

struct PriorGrid {
  Size cells;
  Size image;
  Size step;  // The distance between cells. 0 spreads them evenly over the image.
  float offset = 0.5F;
  bool clip = false;
  Floats variances;  // None, one or four.
};

// Returns [2, cells * boxes * 4]: the corners as fractions of the image, then their variances.
Tensor prior_boxes(const PriorGrid& grid, const std::vector<Size>& boxes, FilledBytes& filled);

enum class BoxCode { kCorner, kCenterSize, kCornerSize };

struct DetectionOutput {
  int64_t classes = 0;  // 0 takes the number from the shape of the scores.
  int64_t background = 0;
  bool share_location = true;
  BoxCode code = BoxCode::kCorner;
  bool variance_in_target = false;
  Size image;  // If not 0, each prior is an image index and four corners in pixels.
  float score_threshold = 0;
  float overlap_threshold = 0;
  int64_t max_per_class = -1;  // Before suppression. Negative means no limit, here and below.
  int64_t max_per_image = -1;
  bool clip_before = false;
  bool clip_after = false;
};

// Returns [1, 1, rows, 7]: image, class, score, left, top, right, bottom, ordered by the first
// three. There is a row for each possible detection. Unused rows are zeros, except that the first
// of them has image -1.
ValueId detection_output(Builder& b, const DetectionOutput& layer, ValueId offsets, ValueId scores,
                         ValueId priors);

}  // namespace octavo::ssd
