// The layers of detectors.
#include "ops/vision/detection.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/ssd.h"
#include "formats/openvino/rules/layer.h"
#include "ops/elementwise/activation.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/sampling.h"

namespace octavo::openvino {
namespace {

ssd::Size size_of_input(const Layer& l, size_t input) {
  const Ints size = l.ints(input);
  if (size.size() != 2)
    fail("input {} is {}, but must be a height and a width", input, to_string(size));
  return {static_cast<float>(size[1]), static_cast<float>(size[0])};
}

ssd::PriorGrid grid_of(const Layer& l, bool clip) {
  const auto step = l.data.get<float>("step", 0);
  const ssd::Size steps{l.data.get<float>("step_w", 0), l.data.get<float>("step_h", 0)};
  return {.cells = size_of_input(l, 0),
          .image = size_of_input(l, 1),
          .step = {steps.width == 0 ? step : steps.width, steps.height == 0 ? step : steps.height},
          .offset = l.data.get<float>("offset"),
          .clip = l.data.get<bool>("clip", clip),
          .variances = l.data.list<float>("variance")};
}

ValueIds prior_box(const Layer& l) {
  if (!l.data.get<bool>("scale_all_sizes", true)) unsupported("MXNet's priors are not supported");
  const ssd::PriorSizes sizes{l.data.list<float>("min_size"), l.data.list<float>("max_size"),
                              l.data.list<float>("aspect_ratio"), l.data.get<bool>("flip", false),
                              !l.data.get<bool>("min_max_aspect_ratios_order", true)};
  ssd::PriorGrid grid = grid_of(l, false);
  // Without a step, OpenVINO takes no notice of the offset.
  if (grid.step.width == 0) grid.offset = 0.5F;
  return {l.b.constant(ssd::prior_boxes(grid, ssd::prior_sizes(sizes), l.filled))};
}

ValueIds prior_box_clustered(const Layer& l) {
  const Floats widths = l.data.list<float>("width");
  const Floats heights = l.data.list<float>("height");
  if (widths.size() != heights.size()) fail("there must be one height for each width");
  std::vector<ssd::Size> boxes;
  for (size_t i = 0; i < widths.size(); ++i) boxes.push_back({widths[i], heights[i]});
  l.data.ignore({"flip"});  // Early converters wrote it, and nothing ever read it.
  return {l.b.constant(ssd::prior_boxes(grid_of(l, true), boxes, l.filled))};
}

ValueIds detection_output(const Layer& l) {
  TextFields& data = l.data;
  if (data.get<bool>("decrease_label_id", false))
    unsupported("MXNet's suppression is not supported");
  data.ignore({"objectness_score"});  // It belongs to the form with five inputs.
  const Ints keep_top_k = data.list<int64_t>("keep_top_k");
  const bool corners = data.choice("code_type", {"caffe.PriorBoxParameter.CORNER",
                                                 "caffe.PriorBoxParameter.CENTER_SIZE"})
                           .ends_with("CORNER");
  const ssd::Size image{data.get<float>("input_width", 1), data.get<float>("input_height", 1)};
  const ssd::DetectionOutput layer{
      .classes = data.get<int64_t>("num_classes", 0),
      .background = data.get<int64_t>("background_label_id", 0),
      .share_location = data.get<bool>("share_location", true),
      .code = corners ? ssd::BoxCode::kCorner : ssd::BoxCode::kCenterSize,
      .variance_in_target = data.get<bool>("variance_encoded_in_target", false),
      .image = data.get<bool>("normalized", false) ? ssd::Size() : image,
      .score_threshold = data.get<float>("confidence_threshold", 0),
      .overlap_threshold = data.get<float>("nms_threshold"),
      .max_per_class = data.get<int64_t>("top_k", -1),
      .max_per_image = keep_top_k.empty() ? -1 : keep_top_k[0],
      .clip_before = data.get<bool>("clip_before_nms", false),
      .clip_after = data.get<bool>("clip_after_nms", false)};
  return {ssd::detection_output(l.b, layer, l.input(0), l.input(1), l.input(2))};
}

// Returns the chosen (image, class, box), the rows (image, class, score), and their number.
ValueIds non_max_suppression(const Layer& l) {
  Builder& b = l.b;
  if (l.opset < 5) unsupported("its padded output is not supported; convert with opset 5 or later");
  if (l.has(5) && l.number(5) != 0) unsupported("soft suppression is not supported");
  const auto threshold = [&](size_t i) { return l.has(i) ? l.input(i) : b.scalar(0); };
  const ops::NonMaxSuppression op{l.data.choice("box_encoding", {"corner", "center"}) == "center"};
  ValueId chosen = b.add(op, {l.input(0), l.input(1), l.has(2) ? l.indices(2) : b.ints({0}),
                              threshold(3), threshold(4)});
  const ValueId count = b.add(ops::ShapeOf{.end = 1}, {chosen});
  if (l.data.get<bool>("sort_result_descending", true)) {
    const ValueId scores = b.add(ops::GatherND{}, {l.input(1), chosen});
    chosen = b.add(ops::Gather{}, {chosen, b.add(ops::TopK{}, {scores, count}, 2)[1]});
  }
  const ValueId tags = b.add(ops::Gather{.axis = 1}, {chosen, b.ints({0, 1})});
  const ValueId scores =
      b.add(ops::Unsqueeze{}, {b.add(ops::GatherND{}, {l.input(1), chosen}), b.ints({1})});
  const DType dtype = l.dtype("output_type", "i64");
  return {arrays::cast_to(b, chosen, dtype),
          b.add(ops::Concat{.axis = 1}, {arrays::cast_to(b, tags, l.type(1).dtype), scores}),
          arrays::cast_to(b, count, dtype)};
}

// Only the mode "avg" matches: IR's "max" is over the samples, and ONNX's over their bilinear taps.
ValueIds roi_align(const Layer& l) {
  const bool shifted =
      l.data.choice("aligned_mode", {"asymmetric", "half_pixel_for_nn"}) != "asymmetric";
  const ops::RoiAlign op{shifted ? "half_pixel" : "output_half_pixel",
                         std::string(l.data.choice("mode", {"avg"})),
                         l.data.get<int64_t>("pooled_h"),
                         l.data.get<int64_t>("pooled_w"),
                         l.data.get<int64_t>("sampling_ratio"),
                         l.data.get<float>("spatial_scale")};
  return {l.b.add(op, {l.input(0), l.input(1), l.indices(2)})};
}

// Activates each anchor's centre, objectness and classes, and leaves its size as it is.
ValueIds region_yolo(const Layer& l) {
  Builder& b = l.b;
  l.data.ignore({"anchors", "mask", "num"});  // The channels tell how many anchors there are.
  const auto coords = l.data.get<int64_t>("coords");
  const auto classes = l.data.get<int64_t>("classes");
  const bool version_2 = l.data.get<bool>("do_softmax", true);
  const int64_t first = normalize_axis(l.data.get<int64_t>("axis", 1), 4);
  const int64_t last = normalize_axis(l.data.get<int64_t>("end_axis", 3), 4);
  if (coords < 2 || classes < 0) fail("coords is {} and classes is {}", coords, classes);
  const Dim entries = Dim(coords) + classes + 1;
  const ValueId shape = arrays::shape_of(b, l.input());
  const auto extents = [&](int64_t begin, int64_t end) {
    return b.add(ops::Slice{}, {shape, b.ints({begin}), b.ints({end})});
  };
  const ValueId by_anchor = b.add(ops::Concat{}, {b.ints({0, -1, entries.value()}), extents(2, 4)});
  const ValueIds parts = b.add(
      ops::Split{.axis = 2},
      {b.add(ops::Reshape{}, {l.input(), by_anchor}), b.ints({2, coords - 2, 1, classes})}, 4);
  const ValueId y =
      b.add(ops::Concat{.axis = 2},
            {b.add(ops::Sigmoid{}, {parts[0]}), parts[1], b.add(ops::Sigmoid{}, {parts[2]}),
             b.add(version_2 ? Op(ops::Softmax{.axis = 2}) : Op(ops::Sigmoid{}), {parts[3]})});
  const ValueId flat =
      b.add(ops::Concat{}, {extents(0, first), b.ints({-1}), extents(last + 1, 4)});
  return {b.add(ops::Reshape{}, {y, version_2 ? flat : shape})};
}

}  // namespace

Rules detection_rules() {
  return {{"DetectionOutput", {detection_output, 3}},
          {"NonMaxSuppression", {non_max_suppression, 6}},
          {"PriorBox", {prior_box, 2}},
          {"PriorBoxClustered", {prior_box_clustered, 2}},
          {"RegionYolo", {region_yolo, 1}},
          {"ROIAlign", {roi_align, 3}}};
}

}  // namespace octavo::openvino
