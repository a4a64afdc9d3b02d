#include "eval/metrics/average_precision.h"

#include <algorithm>
#include <numeric>

#include "eval/detection/decoders.h"
#include "eval/metrics/built_in.h"

namespace octavo {
namespace {

constexpr int kRecallLevels = 101;

class MeanAveragePrecision : public Metric {
 public:
  explicit MeanAveragePrecision(MetricOptions options) : options_(std::move(options)) {}

  void add(const Outcome& outcome) override {
    if (outcome.truth.label || outcome.truth.target) fail("map needs a dataset of boxes");
    int64_t classes = 0;
    const std::vector<Detection> detections = decode_detections(
        outcome.outputs, outcome.placement, scoring_for(outcome, options_), &classes);
    for (const LabelledBox& object : outcome.truth.boxes) {
      if (classes > 0) check_label(object.label, classes);
    }
    precision_.add(outcome.index, detections, outcome.truth.boxes);
  }

  std::vector<Score> scores() const override {
    const ClassPrecision all = precision_.mean();
    if (all.objects == 0) return {};
    return {{"map", all.mean}, {"map50", all.at_50}, {"map75", all.at_75}};
  }

 private:
  MetricOptions options_;
  AveragePrecision precision_;
};

}  // namespace

bool AveragePrecision::is_in_range(const Box& box) const {
  return box.width * box.height >= areas_.min && box.width * box.height <= areas_.max;
}

// A detection claims the unclaimed object with the highest IoU. Failing that, it is ignored if it
// matches a crowd or an object outside the area range.
AveragePrecision::Match AveragePrecision::match_one(const Detection& detection,
                                                    const std::vector<LabelledBox>& truth,
                                                    double threshold,
                                                    std::vector<bool>& claimed) const {
  for (const bool counted : {true, false}) {
    size_t best = truth.size();
    double best_overlap = threshold;
    for (size_t i = 0; i < truth.size(); ++i) {
      const bool counts = !truth[i].crowd && is_in_range(truth[i].box);
      if (truth[i].label != detection.label || claimed[i] || counts != counted) continue;
      const double shared = iou(detection.box, truth[i].box, truth[i].crowd);
      if (shared < best_overlap) continue;
      best = i;
      best_overlap = shared;
    }
    if (best == truth.size()) continue;
    claimed[best] = !truth[best].crowd;
    return counted ? Match::kTruePositive : Match::kIgnored;
  }
  return is_in_range(detection.box) ? Match::kFalsePositive : Match::kIgnored;
}

// The mean, over evenly spaced recalls, of the best precision at that recall or beyond.
double AveragePrecision::interpolated_ap(const std::vector<MatchedDetection>& ranked,
                                         int64_t objects, int threshold) {
  std::vector<double> precisions;  // After each true positive.
  double counted = 0;
  for (const MatchedDetection& detection : ranked) {
    const Match match = detection.matches[threshold];
    if (match != Match::kIgnored) ++counted;
    if (match == Match::kTruePositive) {
      precisions.push_back(static_cast<double>(precisions.size() + 1) / counted);
    }
  }
  double total = 0;
  double best = 0;
  size_t hits = precisions.size();
  for (int level = kRecallLevels - 1; level >= 0; --level) {
    while (hits > 0 && static_cast<double>(hits) / static_cast<double>(objects) >= level * 0.01) {
      best = std::max(best, precisions[--hits]);
    }
    total += best;
  }
  return total / kRecallLevels;
}

void AveragePrecision::add(int64_t sample, const std::vector<Detection>& detections,
                           const std::vector<LabelledBox>& truth) {
  for (const LabelledBox& object : truth) {
    if (!object.crowd && is_in_range(object.box)) ++classes_[object.label].objects;
  }
  std::vector claimed(kThresholds, std::vector<bool>(truth.size()));
  for (const Detection& detection : detections) {
    MatchedDetection matched{detection.score, sample};
    for (int t = 0; t < kThresholds; ++t) {
      // Rounded as COCO's own tool rounds it, for overlaps that fall on a threshold.
      const double threshold = 0.5 + t * ((0.95 - 0.5) / (kThresholds - 1));
      matched.matches[t] = match_one(detection, truth, threshold, claimed[t]);
    }
    classes_[detection.label].detections.push_back(matched);
  }
}

std::map<int64_t, ClassPrecision> AveragePrecision::by_class() const {
  std::map<int64_t, ClassPrecision> all;
  for (const auto& [label, record] : classes_) {
    if (record.objects == 0) continue;
    std::vector<MatchedDetection> ranked = record.detections;
    std::ranges::stable_sort(ranked, [](const MatchedDetection& a, const MatchedDetection& b) {
      return a.score != b.score ? a.score > b.score : a.sample < b.sample;
    });
    std::array<double, kThresholds> each{};
    for (int t = 0; t < kThresholds; ++t)
      each[t] = 100 * interpolated_ap(ranked, record.objects, t);
    all[label] = {record.objects, std::reduce(each.begin(), each.end()) / kThresholds, each[0],
                  each[5]};
  }
  return all;
}

ClassPrecision AveragePrecision::mean() const {
  const std::map<int64_t, ClassPrecision> classes = by_class();
  ClassPrecision total;
  for (const auto& [label, own] : classes)
    total = {total.objects + own.objects, total.mean + own.mean, total.at_50 + own.at_50,
             total.at_75 + own.at_75};
  const auto count = static_cast<double>(std::max<size_t>(classes.size(), 1));
  return {total.objects, total.mean / count, total.at_50 / count, total.at_75 / count};
}

std::unique_ptr<Metric> make_mean_average_precision(const MetricOptions& options) {
  check_decoder_name(options.decoder);
  for (const double threshold : {options.score_threshold, options.nms_threshold}) {
    if (!(threshold >= 0 && threshold <= 1)) fail("the threshold {} is not from 0 to 1", threshold);
  }
  return std::make_unique<MeanAveragePrecision>(options);
}

}  // namespace octavo
