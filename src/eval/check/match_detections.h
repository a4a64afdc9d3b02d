// Compares two lists of detections for `check`, allowing for harmless changes of order and length.
// Two rows match if image and label are equal, and the score and each corner differ by at most the
// limit "box_tolerance" / 100.
#pragma once

#include <array>
#include <vector>

#include "eval/check/closeness.h"
#include "octavo/metric.h"

namespace octavo {

// Image, label, score, left, top, right and bottom; the corners in fractions of the image.
using DetectionRow = std::array<float, 7>;

// Returns the rows of a tensor [..., 7], up to the first that is padding: all zeros, or with a
// negative image index.
std::vector<DetectionRow> rows_of(const Tensor& table);

// Returns the rows for any detector that decode_detections() reads.
std::vector<DetectionRow> decoded_rows(const std::vector<Tensor>& outputs,
                                       const ImagePlacement& placement,
                                       const MetricOptions& options);

// Removes the rows that score under `threshold`, unless they match a row of the other list above
// it. A box then counts as lost only if its score fell by more than the tolerance.
void drop_marginal_rows(std::vector<DetectionRow>& result, std::vector<DetectionRow>& expected,
                        double threshold, const Limits& limits);

// Matches each result row to its closest expected row, and returns four percentages: box_count
// (difference in length / expected rows), unmatched (rows without a match / result rows), reordered
// (half the matches at another index, rounded down / matches), and duplicates (matches to a row
// that is already taken / matches).
std::vector<Measure> match_detections(const std::vector<DetectionRow>& result,
                                      const std::vector<DetectionRow>& expected,
                                      const Limits& limits);

}  // namespace octavo
