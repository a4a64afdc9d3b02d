// Resizing, and the operators of detection networks.
#include <algorithm>
#include <limits>

#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/nhwc_ops.h"
#include "formats/tensorflow/rules/rules.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/detection.h"
#include "ops/vision/sampling.h"

namespace octavo::tensorflow {
namespace {

Results resize(Call& c) {
  const bool nearest = c.node.op == "ResizeNearestNeighbor";
  const char* mode = nearest ? "nearest" : c.node.op == "ResizeBilinear" ? "linear" : "cubic";
  const ValueId x = nearest ? c.input(0) : arrays::cast_to(c.b, c.input(0), DType::kFloat32);
  return nhwc::resize(c.b, x, c.input(1), mode, c.attributes.get<bool>("align_corners", false),
                      c.attributes.get<bool>("half_pixel_centers", false));
}

// The sampling of the crops along one axis of the image, as [boxes, 1] or [boxes, samples].
struct CropAxis {
  ValueId begin;  // The box edges with which RoiAlign samples at TensorFlow's positions.
  ValueId end;
  ValueId inside;  // Whether each sample lies in the image.
};

// TensorFlow spreads its samples from one edge of a box to the other, or puts one in the middle.
CropAxis crop_axis(Builder& b, ValueId image, ValueId boxes, int64_t axis, int64_t samples) {
  const auto times = [&](ValueId x, double factor) {
    return b.add(ops::Mul{}, {x, b.scalar(factor)});
  };
  const auto plus = [&](ValueId x, ValueId y) { return b.add(ops::Add{}, {x, y}); };
  const ValueId extent = b.add(ops::ShapeOf{.start = axis + 1, .end = axis + 2}, {image});
  const ValueId last = plus(arrays::cast_to(b, extent, DType::kFloat32), b.scalar(-1));
  const ValueId low = b.add(ops::Gather{.axis = 1}, {boxes, b.ints({axis})});
  const ValueId high = b.add(ops::Gather{.axis = 1}, {boxes, b.ints({axis + 2})});
  const ValueId first = b.add(ops::Mul{}, {samples > 1 ? low : times(plus(low, high), 0.5), last});
  const ValueId length = b.add(ops::Mul{}, {b.add(ops::Sub{}, {high, low}), last});
  const auto count = static_cast<double>(samples);
  const ValueId step = b.add(ops::Div{}, {length, b.scalar(std::max(count - 1, 1.0))});

  const ValueId indices = b.add(ops::Range{}, {b.scalar(0), b.scalar(count), b.scalar(1)});
  const ValueId positions = plus(first, b.add(ops::Mul{}, {indices, step}));
  const ValueId begin = plus(plus(first, b.scalar(0.5)), times(step, -0.5));
  return {.begin = begin,
          .end = plus(begin, times(step, count)),
          .inside = b.add(ops::And{}, {b.add(ops::GreaterOrEqual{}, {positions, b.scalar(0)}),
                                       b.add(ops::LessOrEqual{}, {positions, last})})};
}

Results crop_and_resize(Call& c) {
  Builder& b = c.b;
  const auto method = c.attributes.get<std::string>("method", "bilinear");
  if (method != "bilinear") unsupported("method '{}' is not supported; use 'bilinear'", method);
  const Ints size = arrays::known_ints(b, c.input(3), "the size of the crops");
  if (size.size() != 2 || std::ranges::min(size) < 1) fail("its size is {}", to_string(size));
  const ValueId image = arrays::cast_to(b, c.input(0), DType::kFloat32);
  const CropAxis y = crop_axis(b, image, c.input(1), 0, size[0]);
  const CropAxis x = crop_axis(b, image, c.input(1), 1, size[1]);
  const ValueId regions = b.add(ops::Concat{.axis = 1}, {x.begin, y.begin, x.end, y.end});
  const ops::RoiAlign op{.output_height = size[0], .output_width = size[1], .sampling_ratio = 1};
  const ValueId crops =
      b.add(op, {nhwc::to_first(b, image), regions, arrays::index_list(b, c.input(2))});
  const ValueId inside = b.add(ops::And{}, {b.add(ops::Unsqueeze{}, {y.inside, b.ints({2, 3})}),
                                            b.add(ops::Unsqueeze{}, {x.inside, b.ints({1, 3})})});
  const ValueId outside = b.scalar(c.attributes.get<float>("extrapolation_value", 0));
  return b.add(ops::Where{}, {inside, nhwc::to_last(b, crops), outside});
}

Results non_max_suppression(Call& c) {
  Builder& b = c.b;
  const bool with_scores = c.node.op == "NonMaxSuppressionV5";
  if (with_scores && c.known_floats(5, "soft_nms_sigma") != Floats{0}) {
    unsupported("soft suppression is not supported; set soft_nms_sigma to 0");
  }
  const ValueId overlap = c.node.op == "NonMaxSuppression"
                              ? b.scalar(c.attributes.get<float>("iou_threshold", 0.5F))
                              : c.input(3);
  const ValueId min_score = c.inputs.size() > 4 ? c.input(4) : ValueId();
  const ValueId chosen =
      arrays::non_max_suppression(b, c.input(0), c.input(1), c.input(2), overlap, min_score);
  ValueIds results = {chosen};
  if (with_scores) results.push_back(arrays::gather(b, c.input(1), chosen, 0));
  const ValueId count = b.add(ops::Size{}, {chosen});
  if (c.attributes.get<bool>("pad_to_max_output_size", false)) {
    const ValueId missing = b.add(ops::Sub{}, {arrays::index_list(b, c.input(2)), count});
    const ValueId pads = b.add(ops::Concat{}, {b.ints({0}), missing});
    for (ValueId& result : results) result = b.add(ops::Pad{}, {result, pads});
  }
  results.push_back(arrays::cast_to(b, count, DType::kInt32));
  return results;
}

// From scores [batch, boxes, classes] to [batch, classes * boxes], with `none` for those that a
// suppression within each class does not keep.
ValueId surviving_scores(Call& c, ValueId boxes, ValueId none) {
  Builder& b = c.b;
  const ValueId scores = b.add(ops::Transpose{.perm = {0, 2, 1}}, {c.input(1)});
  const auto listed = [&](size_t input) { return arrays::reshape(b, c.input(input), b.ints({1})); };
  const ValueId chosen =
      b.add(ops::NonMaxSuppression{},
            {boxes, scores, arrays::index_list(b, c.input(2)), listed(4), listed(5)});
  const ValueId kept = b.add(ops::ScatterND{}, {arrays::fill(b, arrays::shape_of(b, scores), none),
                                                chosen, b.add(ops::GatherND{}, {scores, chosen})});
  return b.add(ops::Flatten{}, {kept});
}

// The best boxes of all classes for each image, then zeros: boxes, scores, classes and their count.
Results combined_suppression(Call& c) {
  Builder& b = c.b;
  if (conflict(c.type(0).dim(2), 1)) unsupported("a box for each class is not supported");
  ValueId boxes = arrays::squeeze(b, c.input(0), {2});
  const auto extent = [&](int64_t axis) {
    return b.add(ops::ShapeOf{.start = axis, .end = axis + 1}, {c.input(1)});
  };
  ValueId max_boxes = arrays::index_list(b, c.input(3));
  if (c.attributes.get<bool>("pad_per_class", false)) {
    const ValueId all = b.add(ops::Mul{}, {arrays::index_list(b, c.input(2)), extent(2)});
    max_boxes = b.add(ops::Min{}, {max_boxes, all});
  }
  const ValueId none = b.scalar(std::numeric_limits<float>::lowest());
  const ValueId pads = b.add(ops::Concat{}, {b.ints({0, 0, 0}), max_boxes});
  const ValueId scores = b.add(ops::Pad{}, {surviving_scores(c, boxes, none), pads, none});
  const ValueIds best = b.add(ops::TopK{}, {scores, max_boxes}, 2);

  const ValueId valid = b.add(ops::Greater{}, {best[0], none});
  const auto or_zero = [&](ValueId mask, ValueId x) {
    return b.add(ops::Where{}, {mask, arrays::cast_to(b, x, DType::kFloat32), b.scalar(0)});
  };
  boxes = arrays::gather(b, boxes, b.add(ops::Mod{}, {best[1], extent(1)}), 1, 1);
  if (c.attributes.get<bool>("clip_boxes", true)) {
    boxes = b.add(ops::Clip{}, {boxes, b.scalar(0), b.scalar(1)});
  }
  const ValueId counted = arrays::cast_to(b, valid, DType::kInt32);
  return ValueIds{or_zero(b.add(ops::Unsqueeze{}, {valid, b.ints({2})}), boxes),
                  or_zero(valid, best[0]), or_zero(valid, b.add(ops::Div{}, {best[1], extent(1)})),
                  b.add(ops::ReduceSum{{.keepdims = false}}, {counted, b.ints({1})})};
}

}  // namespace

Rules image_rules() {
  return {{"CombinedNonMaxSuppression", combined_suppression},
          {"CropAndResize", crop_and_resize},
          {"NonMaxSuppression", non_max_suppression},
          {"NonMaxSuppressionV2", non_max_suppression},
          {"NonMaxSuppressionV3", non_max_suppression},
          {"NonMaxSuppressionV4", non_max_suppression},
          {"NonMaxSuppressionV5", non_max_suppression},
          {"ResizeBicubic", resize},
          {"ResizeBilinear", resize},
          {"ResizeNearestNeighbor", resize}};
}

}  // namespace octavo::tensorflow
