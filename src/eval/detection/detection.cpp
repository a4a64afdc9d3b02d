#include "eval/detection/detection.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "eval/detection/decoders.h"

namespace octavo {
namespace {

constexpr size_t kMaxDetections = 100;

// Maps the interval [start, start + length] from fractions of the input to pixels of the image.
void map_back(double& start, double& length, int64_t input_size, double scale, double offset,
              int64_t image_size, bool clips) {
  const auto in_image = [&](double fraction) {
    const double place = (fraction * static_cast<double>(input_size) - offset) / scale;
    return clips ? std::clamp(place, 0.0, static_cast<double>(image_size)) : place;
  };
  const double end = in_image(start + length);
  start = in_image(start);
  length = std::max(end - start, 0.0);
}

}  // namespace

double iou(const Box& a, const Box& b, bool b_is_crowd) {
  const double width = std::min(a.left + a.width, b.left + b.width) - std::max(a.left, b.left);
  const double height = std::min(a.top + a.height, b.top + b.height) - std::max(a.top, b.top);
  if (!(width > 0 && height > 0)) return 0;
  const double shared = width * height;
  const double area = a.width * a.height;
  return shared / (b_is_crowd ? area : area + b.width * b.height - shared);
}

std::vector<Detection> best_detections(Candidates found, double nms_threshold) {
  std::ranges::stable_sort(found.detections, std::greater(), &Detection::score);
  std::vector<Detection> kept;
  for (const Detection& candidate : found.detections) {
    const Box& box = candidate.box;
    const auto suppresses = [&](const Detection& better) {
      return better.label == candidate.label && iou(box, better.box) > nms_threshold;
    };
    if (!std::isfinite(box.left + box.top + box.width + box.height)) continue;
    if (found.suppressed || std::ranges::none_of(kept, suppresses)) kept.push_back(candidate);
    if (kept.size() == kMaxDetections) break;
  }
  return kept;
}

std::vector<Detection> decode_detections(const std::vector<Tensor>& outputs,
                                         const ImagePlacement& placement,
                                         const MetricOptions& options, int64_t* classes) {
  if (placement.input_width <= 0) fail("boxes can only be found for samples that are images");
  Candidates found = decode_candidates(outputs, placement, options);
  if (classes != nullptr) *classes = found.classes;
  const bool clips = found.is_clipped;
  std::vector<Detection> kept = best_detections(std::move(found), options.nms_threshold);
  for (Detection& detection : kept) {
    Box& box = detection.box;
    map_back(box.left, box.width, placement.input_width, placement.scale_x, placement.offset_x,
             placement.image_width, clips);
    map_back(box.top, box.height, placement.input_height, placement.scale_y, placement.offset_y,
             placement.image_height, clips);
  }
  return kept;
}

}  // namespace octavo
