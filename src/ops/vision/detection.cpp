#include "ops/vision/detection.h"

#include <algorithm>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/families.h"
#include "ops/operands.h"
#include "ops/vision/boxes.h"

namespace octavo::ops {
namespace {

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
  const int64_t most = given(c, 2) ? to_ints(c.input(2))[0] : 0;
  const float most_overlap = threshold(c, 3, 0);
  const float least_score = threshold(c, 4, -std::numeric_limits<float>::infinity());
  Ints selected;
  for (int64_t row = 0; row * count < std::ssize(scores); ++row) {
    const int64_t image = row / classes;
    const Ints ranked = rank_scores(std::span(scores).subspan(row * count, count), least_score);
    const auto own_boxes = std::span(boxes).subspan(image * count, count);
    for (const int64_t box : suppress_overlaps(own_boxes, ranked, most_overlap, most)) {
      selected.insert(selected.end(), {image, row % classes, box});
    }
  }
  c.set(0, Tensor::of({std::ssize(selected) / 3, 3}, selected));
}

void register_detection(Registry& registry) { registry.add<NonMaxSuppression>("detection"); }

}  // namespace octavo::ops
