// Post-processing for object detectors: decoding, non-maximum suppression, and undoing the resize.
#pragma once

#include <cstdint>
#include <vector>

#include "octavo/metric.h"

namespace octavo {

struct Detection {
  Box box;
  int64_t label = 0;
  float score = 0;
};

// What a decoder reads from the outputs, before non-maximum suppression.
struct Candidates {
  std::vector<Detection> detections;  // In fractions of the input's size.
  int64_t classes = 0;                // 0 if the outputs do not tell.
  bool suppressed = false;            // Whether the model has removed overlapping boxes itself.
  bool is_clipped = true;  // Whether to clip boxes to the image. DETR's evaluation does not.
};

// Returns the best 100 at most, after per-class non-maximum suppression unless the model did that.
std::vector<Detection> best_detections(Candidates found, double nms_threshold);

// Returns the intersection over union (IoU). If `b` is a crowd, which in COCO is one box around
// many objects, it returns the share of `a` that lies in `b`.
double iou(const Box& a, const Box& b, bool b_is_crowd = false);

// Returns best_detections() of the outputs, in pixels of the original image. `classes` receives the
// number of classes that the model knows, or 0 if its outputs do not tell.
std::vector<Detection> decode_detections(const std::vector<Tensor>& outputs,
                                         const ImagePlacement& placement,
                                         const MetricOptions& options, int64_t* classes = nullptr);

}  // namespace octavo
