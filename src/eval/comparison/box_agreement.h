// Compares two detectors by their boxes, without labels.
//
// Each box of either model that scores 0.3 or more after non-maximum suppression is one decision,
// up to 100 for each model and image. It agrees if the other model has a box of the same class,
// with a score within 0.2 and an IoU of at least 0.7. That box may be a suppressed one, since the
// least change can make a neighbour win.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "eval/comparison/agreement.h"
#include "eval/comparison/hints.h"

namespace octavo {

// Which of a detector's outputs hold the boxes, and which decoder (decoders.h) reads them.
struct DetectorLayout {
  std::string decoder;
  Ints outputs;  // The indices of the outputs that the decoder reads.

  // A YOLO head has its box and class scores in the first `channels` indices of `axis`. Mask
  // coefficients or keypoints may follow. 0 channels stands for all.
  int64_t axis = 0;
  int64_t channels = 0;

  bool operator==(const DetectorLayout&) const = default;
};

class BoxAgreement {
 public:
  // Adds one sample: the model's outputs, and those of the model that it is compared with.
  void add(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference,
           const ComparisonHints& hints);

  // Returns nothing unless the reference was a detector of the same layout on every sample.
  std::optional<DetectorLayout> layout() const { return is_detector_ ? layout_ : std::nullopt; }

  // Whether the reference sorts or suppresses its boxes, so that its elements cannot be compared.
  bool is_suppressed() const { return is_suppressed_; }

  const Agreement& counts() const { return counts_; }

 private:
  bool is_detector_ = true;
  bool is_suppressed_ = false;
  std::optional<DetectorLayout> layout_;
  Agreement counts_;
};

}  // namespace octavo
