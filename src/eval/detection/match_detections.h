// Comparing lists of detections, whose order and length may differ for harmless reasons.
#pragma once

#include <array>
#include <vector>

#include "eval/check/closeness.h"
#include "octavo/metric.h"

namespace octavo {

// Image, label, score, left, top, right and bottom; the corners in fractions of the image.
using DetectionRow = std::array<float, 7>;

// Whether it is like an SSD's DetectionOutput: [1, 1, n, 7], with whole numbers in two columns.
bool holds_detections(const Tensor& tensor);

// The rows of a tensor [..., 7], up to the first that is marked as padding.
std::vector<DetectionRow> rows_of(const Tensor& table);

// The same of any detector that decode_detections() reads.
std::vector<DetectionRow> decoded_rows(const std::vector<Tensor>& outputs,
                                       const ImagePlacement& placement,
                                       const MetricOptions& options);

// Leaves out the rows under `threshold` that match none of the other side above it. A box then
// counts as lost only if its score fell by more than the tolerance.
void drop_marginal_rows(std::vector<DetectionRow>& result, std::vector<DetectionRow>& expected,
                        double threshold, const Limits& limits);

// box_count, unmatched, reordered and duplicates, in percent.
std::vector<Measure> match_detections(const std::vector<DetectionRow>& result,
                                      const std::vector<DetectionRow>& expected,
                                      const Limits& limits);

}  // namespace octavo
