// Non-maximum suppression and SSD's post-processing, built from operators that export to ONNX.
//
// TFLite's outputs have fixed sizes, while NonMaxSuppression's has not. So the boxes and scores get
// one blank entry at the end, and the list of chosen indices is padded with the blank's index.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/tflite/rules/rules.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/detection.h"

namespace octavo::tflite {
namespace {

constexpr int64_t kMaxDetections = 1 << 20;
constexpr float kLowest = std::numeric_limits<float>::lowest();

ValueId reshaped(Builder& b, ValueId x, const Ints& shape) {
  return b.add(ops::Reshape{}, {x, b.ints(shape)});
}

// Columns [begin, end) of a matrix.
ValueId columns(Builder& b, ValueId x, int64_t begin, int64_t end) {
  return b.add(ops::Slice{}, {x, b.ints({begin}), b.ints({end}), b.ints({1})});
}

ValueId column(Builder& b, ValueId x, int64_t index) {
  return b.add(ops::Gather{.axis = 1}, {x, b.scalar(static_cast<double>(index), DType::kInt64)});
}

ValueId rows(Builder& b, ValueId x, ValueId indices) { return b.add(ops::Gather{}, {x, indices}); }

ValueId with_blank_row(Builder& b, ValueId matrix, float value = 0) {
  return b.add(ops::Pad{}, {matrix, b.ints({0, 0, 1, 0}), b.scalar(value)});
}

// `x` followed by `count` copies of `filler`, which has the shape of one of its rows.
ValueId extended(Builder& b, ValueId x, const Tensor& filler, int64_t count) {
  Ints shape = filler.shape();
  shape.insert(shape.begin(), count);
  return b.add(ops::Concat{}, {x, b.add(ops::Expand{}, {b.constant(filler), b.ints(shape)})});
}

// The first `count` entries of a list, filled up with `filler`.
ValueId fixed_length(Builder& b, ValueId list, const Tensor& filler, int64_t count) {
  return rows(b, extended(b, list, filler, count), b.ints(iota(count)));
}

ValueId length_of(Builder& b, ValueId x) { return b.add(ops::ShapeOf{.end = 1}, {x}); }

int64_t count_option(Call& c, std::string_view name, std::optional<int64_t> fallback = {}) {
  const int64_t count =
      fallback ? c.options.get<int64_t>(name, *fallback) : c.options.get<int64_t>(name);
  if (count < 1 || count > kMaxDetections) fail("{} is {}", name, count);
  return count;
}

// (encodings [1, anchors, 4 or more], scores [1, anchors, classes with or without background],
// anchors [anchors, 4]) -> boxes, classes, scores, count
class PostProcess {
 public:
  explicit PostProcess(Call& c)
      : c_(c),
        b_(c.b),
        classes_(count_option(c, "num_classes")),
        max_detections_(count_option(c, "max_detections")),
        classes_per_box_(count_option(c, "max_classes_per_detection")),
        max_per_class_(count_option(c, "detections_per_class", 100)) {
    if (max_detections_ * classes_per_box_ > kMaxDetections)
      fail("it asks for too many detections");
    const Tensor anchors = c.real_constant(2);
    if (anchors.rank() != 2 || anchors.shape()[1] != 4) fail("its anchors are not [count,4]");
    anchors_ = anchors.shape()[0];
    if (anchors_ == 0) fail("it has no anchors");
    boxes_ = decode(matrix_input(0), b_.constant(anchors));
    const ValueId all = matrix_input(1);
    const int64_t width = b_.type(all).dim(1).value();
    if (width != classes_ && width != classes_ + 1) {
      fail("it has scores for {} classes, but num_classes is {}", width, classes_);
    }
    scores_ = columns(b_, all, width - classes_, width);
  }

  ValueIds run() {
    const bool regular = c_.options.get<bool>("use_regular_nms", false);
    const Chosen chosen = regular ? choose_in_each_class() : choose_by_best_class();
    const auto to_float = [&](ValueId x) { return arrays::cast_to(b_, x, DType::kFloat32); };
    const int64_t size = max_detections_ * classes_per_box_;
    const auto output = [&](ValueId x, const Ints& shape) {
      const int64_t missing = size - b_.type(x).dim(0).value();
      if (missing > 0) x = b_.add(ops::Pad{}, {x, b_.ints({0, missing}), {}, b_.ints({0})});
      return reshaped(b_, x, shape);
    };
    return {output(rows(b_, with_blank_row(b_, boxes_), chosen.anchors), {1, size, 4}),
            output(to_float(chosen.classes), {1, size}), output(chosen.scores, {1, size}),
            to_float(chosen.count)};
  }

 private:
  // The first three are lists of one fixed length.
  struct Chosen {
    ValueId anchors;
    ValueId classes;
    ValueId scores;
    ValueId count;
  };

  // An input without its batch axis.
  ValueId matrix_input(size_t index) {
    const ValueId x = c_.input(index);
    const TensorType& type = b_.type(x);
    if (type.rank() != 3 || conflict(type.dim(0), 1) || conflict(type.dim(1), anchors_)) {
      fail("input {} is {}, not [1,{},...]", index, to_string(type), anchors_);
    }
    const Shape& declared = c_.input_info(index).shape;
    const Dim width = type.dim(2).known() || declared.empty() ? type.dim(2) : declared.back();
    if (!width.known() || width.value() < 1) unsupported("input {} must have a fixed width", index);
    return reshaped(b_, x, {anchors_, width.value()});
  }

  // From (y, x, height, width) relative to the anchors to (top, left, bottom, right).
  ValueId decode(ValueId encodings, ValueId anchors) {
    const auto unscaled = [&](int64_t first, std::string_view vertical, std::string_view across) {
      const Floats scales = {c_.options.get<float>(vertical), c_.options.get<float>(across)};
      return b_.add(ops::Div{}, {columns(b_, encodings, first, first + 2), b_.floats(scales)});
    };
    const ValueId sizes = columns(b_, anchors, 2, 4);
    const ValueId shift = b_.add(ops::Mul{}, {unscaled(0, "y_scale", "x_scale"), sizes});
    const ValueId centre = b_.add(ops::Add{}, {shift, columns(b_, anchors, 0, 2)});
    const ValueId growth = b_.add(ops::Exp{}, {unscaled(2, "h_scale", "w_scale")});
    const ValueId half = b_.add(ops::Mul{}, {growth, b_.add(ops::Mul{}, {sizes, b_.scalar(0.5)})});
    return b_.add(ops::Concat{.axis = 1},
                  {b_.add(ops::Sub{}, {centre, half}), b_.add(ops::Add{}, {centre, half})});
  }

  // Returns rows of (0, class, anchor). `scores` must reshape to [classes, anchors].
  ValueId suppress(ValueId scores, int64_t classes, int64_t max_boxes) {
    // TFLite keeps a score that equals the threshold, and NonMaxSuppression does not.
    const float threshold = std::nextafter(c_.options.get<float>("nms_score_threshold"), kLowest);
    return b_.add(
        ops::NonMaxSuppression{},
        {reshaped(b_, boxes_, {1, anchors_, 4}), reshaped(b_, scores, {1, classes, anchors_}),
         b_.ints({max_boxes}), b_.floats({c_.options.get<float>("nms_iou_threshold")}),
         b_.floats({threshold})});
  }

  // Fast NMS: suppresses once by each anchor's best score, and lists each survivor's best classes.
  Chosen choose_by_best_class() {
    const ValueId best = b_.add(ops::ReduceMax{}, {scores_, b_.ints({1})});
    const ValueId kept = column(b_, suppress(best, 1, max_detections_), 2);
    const ValueId winners = fixed_length(b_, kept, Tensor::scalar(anchors_), max_detections_);
    const int64_t listed = std::min(classes_per_box_, classes_);
    const ValueIds top =
        b_.add(ops::TopK{}, {rows(b_, with_blank_row(b_, scores_), winners), b_.ints({listed})}, 2);
    Ints repeats;
    for (int64_t i = 0; i < max_detections_ * listed; ++i) repeats.push_back(i / listed);
    return {.anchors = listed == 1 ? winners : rows(b_, winners, b_.ints(repeats)),
            .classes = reshaped(b_, top[1], {max_detections_ * listed}),
            .scores = reshaped(b_, top[0], {max_detections_ * listed}),
            .count = length_of(b_, kept)};
  }

  // Regular NMS: suppresses within each class, and then keeps the best survivors of all classes.
  Chosen choose_in_each_class() {
    const auto by_class = [&](ValueId x) { return b_.add(ops::Transpose{.perm = {1, 0}}, {x}); };
    const ValueId kept = columns(b_, suppress(by_class(scores_), classes_, max_per_class_), 1, 3);
    const ValueId pairs =
        extended(b_, kept, Tensor::of<int64_t>({2}, {0, anchors_}), max_detections_);
    const auto scores_of = [&](ValueId chosen, float blank) {
      return b_.add(ops::GatherND{}, {by_class(with_blank_row(b_, scores_, blank)), chosen});
    };
    const ValueId order =
        b_.add(ops::TopK{}, {scores_of(pairs, kLowest), b_.ints({max_detections_})}, 2)[1];
    const ValueId winners = rows(b_, pairs, order);
    return {.anchors = column(b_, winners, 1),
            .classes = column(b_, winners, 0),
            .scores = scores_of(winners, 0),
            .count = b_.add(ops::Min{}, {length_of(b_, kept), b_.ints({max_detections_})})};
  }

  Call& c_;
  Builder& b_;
  int64_t classes_;
  int64_t max_detections_;
  int64_t classes_per_box_;
  int64_t max_per_class_;
  int64_t anchors_ = 0;
  ValueId boxes_;   // [anchors, 4]
  ValueId scores_;  // [anchors, classes]
};

// (boxes, scores, max boxes, IoU threshold, min score, sigma?) -> indices, scores?, count. The form
// with sigma and scores is V5.
Results non_max_suppression(Call& c) {
  Builder& b = c.b;
  if (c.has(5) && scalar_of(c.real_constant(5)) != 0) unsupported("soft NMS is not supported");
  const int64_t max_boxes = arrays::known_int(b, c.input(2), "the number of boxes");
  if (max_boxes < 0 || max_boxes > kMaxDetections) fail("it asks for {} boxes", max_boxes);
  const ValueId scores = c.input(1);
  const ValueId kept =
      arrays::non_max_suppression(b, c.input(0), scores, c.input(2), c.input(3), c.input(4));
  ValueIds results = {fixed_length(b, kept, Tensor::scalar<int32_t>(0), max_boxes)};
  if (c.has(5))
    results.push_back(fixed_length(b, rows(b, scores, kept), Tensor::scalar(0.F), max_boxes));
  results.push_back(b.add(ops::Size{}, {kept}));
  return results;
}

}  // namespace

Rules detection_rules() {
  return {
      {"NON_MAX_SUPPRESSION_V4", non_max_suppression},
      {"NON_MAX_SUPPRESSION_V5", non_max_suppression},
      {"TFLite_Detection_PostProcess", [](Call& c) -> Results { return PostProcess(c).run(); }}};
}

}  // namespace octavo::tflite
