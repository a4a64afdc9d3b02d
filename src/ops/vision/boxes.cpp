#include "ops/vision/boxes.h"

#include <algorithm>

namespace octavo::ops {
namespace {

float area(const Box& box) { return (box.right - box.left) * (box.bottom - box.top); }

float intersection_over_union(const Box& a, const Box& b) {
  const Box shared{std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                   std::min(a.bottom, b.bottom)};
  if (shared.right <= shared.left || shared.bottom <= shared.top) return 0;
  return area(shared) / (area(a) + area(b) - area(shared));
}

}  // namespace

Ints rank_scores(std::span<const float> scores, float threshold) {
  Ints order;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > threshold) order.push_back(i);
  }
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : a < b;
  });
  return order;
}

Ints suppress_overlaps(std::span<const Box> boxes, const Ints& candidates, float threshold,
                       int64_t max_boxes) {
  Ints kept;
  for (const int64_t candidate : candidates) {
    if (std::ssize(kept) >= max_boxes) break;
    const auto overlaps = [&](int64_t earlier) {
      return intersection_over_union(boxes[earlier], boxes[candidate]) > threshold;
    };
    if (std::ranges::none_of(kept, overlaps)) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace octavo::ops
