#include "ops/vision/detection.h"

#include <algorithm>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/operands.h"

namespace octavo::ops {
namespace {

// Boxes are float32, as in the frameworks, because rounding decides an overlap at the threshold.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

float area(const Box& box) { return (box.right - box.left) * (box.bottom - box.top); }

float intersection_over_union(const Box& a, const Box& b) {
  const Box shared{std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                   std::min(a.bottom, b.bottom)};
  if (shared.right <= shared.left || shared.bottom <= shared.top) return 0;
  return area(shared) / (area(a) + area(b) - area(shared));
}

// The indices of the scores above `threshold`, best first, and equal ones in order.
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

// Goes through `candidates` in order, and keeps each box whose intersection over union with every
// kept box is at most `threshold`, up to `max_boxes`. An empty or inverted box overlaps nothing.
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

std::vector<Box> to_boxes(const Floats& values, bool centered) {
  std::vector<Box> boxes;
  for (size_t i = 0; i < values.size(); i += 4) {
    const float* v = &values[i];
    if (centered) {
      boxes.push_back({v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2});
    } else {
      boxes.push_back(
          {std::min(v[1], v[3]), std::min(v[0], v[2]), std::max(v[1], v[3]), std::max(v[0], v[2])});
    }
  }
  return boxes;
}

bool given(const RunContext& c, size_t input) { return c.has(input) && c.input(input).size() > 0; }

float threshold(const RunContext& c, size_t input, float otherwise) {
  return given(c, input) ? to_floats(c.input(input))[0] : otherwise;
}

}  // namespace

void NonMaxSuppression::infer(InferContext& c) const {
  c.expect_inputs(2, 5);
  expect_dims(c, 0, "the boxes", {Dim(), Dim(), 4});
  const TensorType& boxes = float_input(c, 0);
  expect_dims(c, 1, "the scores", {boxes.dim(0), Dim(), boxes.dim(1)});
  for (size_t i = 2; i < c.input_count(); ++i) {
    if (c.has(i) && c.type(i).is_static() && element_count(c.type(i).shape()) > 1) {
      fail("input {} is {}, but must be one value", i, to_string(c.type(i)));
    }
  }
  c.set(0, {DType::kInt64, Dims{Dim(), 3}});
}

void NonMaxSuppression::run(RunContext& c) const {
  const std::vector<Box> boxes = to_boxes(to_floats(c.input(0)), center_point_box);
  const Floats scores = to_floats(c.input(1));
  const int64_t classes = c.input(1).shape()[1];
  const int64_t count = c.input(1).shape()[2];
  const int64_t max_boxes = given(c, 2) ? to_ints(c.input(2))[0] : 0;
  const float max_overlap = threshold(c, 3, 0);
  const float min_score = threshold(c, 4, -std::numeric_limits<float>::infinity());
  Ints selected;
  for (int64_t row = 0; row * count < std::ssize(scores); ++row) {
    const int64_t image = row / classes;
    const Ints ranked = rank_scores(std::span(scores).subspan(row * count, count), min_score);
    const auto own_boxes = std::span(boxes).subspan(image * count, count);
    for (const int64_t box : suppress_overlaps(own_boxes, ranked, max_overlap, max_boxes)) {
      selected.insert(selected.end(), {image, row % classes, box});
    }
  }
  c.set(0, Tensor::of({std::ssize(selected) / 3, 3}, selected));
}

}  // namespace octavo::ops
