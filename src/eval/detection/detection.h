// Turning the outputs of detectors into boxes.
#pragma once

#include <cstdint>
#include <vector>

#include "octavo/metric.h"

namespace octavo {

struct Detection {
  Box box;  // In the original image.
  int64_t label = 0;
  float score = 0;
};

struct Candidates {
  std::vector<Detection> detections;  // In fractions of the input's size.
  int64_t classes = 0;                // 0 if the outputs do not tell.
  bool suppressed = false;            // Whether the model has removed overlapping boxes itself.
  bool is_clipped = true;  // To the image. DETR's own evaluation leaves boxes as they are.
};

// At most 100, best first, after non-maximum suppression unless the model has done that.
std::vector<Detection> best_detections(Candidates found, double nms_threshold);

// Intersection over union; against a crowd, the share of `a` that lies in it.
double overlap(const Box& a, const Box& b, bool b_is_crowd = false);

// At most 100 detections after non-maximum suppression, best first. `classes` gets the number of
// classes that the model knows, or 0 if its outputs do not tell.
std::vector<Detection> decode_detections(const std::vector<Tensor>& outputs,
                                         const ImagePlacement& placement,
                                         const MetricOptions& options, int64_t* classes = nullptr);

}  // namespace octavo
