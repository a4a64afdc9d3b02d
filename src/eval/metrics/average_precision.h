// COCO average precision (Lin et al. 2014), as pycocotools computes it. For each class and each IoU
// threshold 0.5, 0.55, ..., 0.95, detections are matched to objects greedily by score, and
//   AP = the mean over recalls r = 0, 0.01, ..., 1 of the highest precision at a recall >= r.
#pragma once

#include <array>
#include <limits>
#include <map>
#include <vector>

#include "eval/detection/detection.h"

namespace octavo {

// In square pixels. Objects of other sizes are ignored, as are the detections that match them.
struct AreaRange {
  double min = 0;
  double max = std::numeric_limits<double>::infinity();
};

// The number of objects in a class, and its AP in percent.
struct ClassPrecision {
  int64_t objects = 0;
  double mean = 0;  // Over the IoU thresholds.
  double at_50 = 0;
  double at_75 = 0;
};

class AveragePrecision {
 public:
  explicit AveragePrecision(AreaRange areas = {}) : areas_(areas) {}

  // Adds one image. `sample` is its index, which breaks ties of score. The detections must be
  // sorted by falling score.
  void add(int64_t sample, const std::vector<Detection>& detections,
           const std::vector<LabelledBox>& truth);

  // Both leave out the classes that have no objects.
  std::map<int64_t, ClassPrecision> by_class() const;
  ClassPrecision mean() const;

 private:
  static constexpr int kThresholds = 10;

  enum class Match : uint8_t { kFalsePositive, kTruePositive, kIgnored };

  struct MatchedDetection {
    float score = 0;
    int64_t sample = 0;
    std::array<Match, kThresholds> matches{};
  };

  struct ClassRecord {
    int64_t objects = 0;
    std::vector<MatchedDetection> detections;
  };

  bool is_in_range(const Box& box) const;
  Match match_one(const Detection& detection, const std::vector<LabelledBox>& truth,
                  double threshold, std::vector<bool>& claimed) const;
  static double interpolated_ap(const std::vector<MatchedDetection>& ranked, int64_t objects,
                                int threshold);

  AreaRange areas_;
  std::map<int64_t, ClassRecord> classes_;
};

}  // namespace octavo
