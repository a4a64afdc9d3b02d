// Average precision as COCO's evaluation defines it: over 101 recalls and 10 IoU thresholds.
#pragma once

#include <array>
#include <limits>
#include <map>
#include <memory>
#include <vector>

#include "eval/detection/detection.h"
#include "octavo/metric.h"

namespace octavo {

// In square pixels. Objects outside it do not count, nor do the detections that find them.
struct AreaRange {
  double min = 0;
  double max = std::numeric_limits<double>::infinity();
};

// In percent.
struct ClassPrecision {
  int64_t objects = 0;
  double mean = 0;  // Over the thresholds.
  double at_50 = 0;
  double at_75 = 0;
};

class AveragePrecision {
 public:
  explicit AveragePrecision(AreaRange areas = {}) : areas_(areas) {}

  // The detections of one sample, the best first.
  void add(int64_t sample, const std::vector<Detection>& detections,
           const std::vector<LabelledBox>& truth);

  // Both are of the classes that have objects.
  std::map<int64_t, ClassPrecision> by_class() const;
  ClassPrecision mean() const;

 private:
  static constexpr int kThresholds = 10;  // IoUs of 0.5, 0.55, ..., 0.95.

  enum class Verdict : uint8_t { kWrong, kRight, kIgnored };

  struct Judged {
    float score = 0;
    int64_t sample = 0;
    std::array<Verdict, kThresholds> verdicts{};
  };

  struct ClassRecord {
    int64_t objects = 0;
    std::vector<Judged> detections;
  };

  bool is_in_range(const Box& box) const;
  Verdict judge(const Detection& detection, const std::vector<LabelledBox>& truth, double threshold,
                std::vector<bool>& claimed) const;
  static double average(const std::vector<Judged>& ranked, int64_t objects, int threshold);

  AreaRange areas_;
  std::map<int64_t, ClassRecord> classes_;
};

std::unique_ptr<Metric> make_mean_average_precision(const MetricOptions& options);

}  // namespace octavo
