// The layers that SSD added to Caffe.
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/caffe/rules/layer.h"
#include "formats/common/ops/ssd.h"

namespace octavo::caffe {
namespace {

ssd::Size map_size(const TensorType& type) {
  const Shape size = TensorType{.dims = Dims{type.dim(2), type.dim(3)}}.shape();
  return {static_cast<float>(size[1]), static_cast<float>(size[0])};
}

// A setting that is given for both axes, or as `stem`_w and `stem`_h.
ssd::Size size_setting(TextFields& p, std::string_view both, const std::string& stem) {
  const auto common = p.get<float>(both, 0);
  return {p.get<float>(stem + "_w", common), p.get<float>(stem + "_h", common)};
}

// SSD cuts off the fractions of its sizes, and networks were trained on those boxes.
Floats whole_sizes(TextFields& p, std::string_view name) {
  Floats sizes = p.list<float>(name);
  for (float& size : sizes) size = std::trunc(size);
  return sizes;
}

ValueIds prior_box(const Layer& l) {
  l.expect_inputs(2, 2);
  TextFields& p = l.settings("prior_box_param");
  ssd::PriorGrid grid{.cells = map_size(l.b.type(l.inputs[0])),
                      .image = size_setting(p, "img_size", "img"),
                      .step = size_setting(p, "step", "step"),
                      .offset = p.get<float>("offset", 0.5F),
                      .clip = p.get<bool>("clip", false),
                      .variances = p.list<float>("variance")};
  if (grid.image.width == 0 || grid.image.height == 0) grid.image = map_size(l.b.type(l.inputs[1]));
  const Tensor priors =
      ssd::prior_boxes(grid,
                       ssd::prior_sizes({whole_sizes(p, "min_size"), whole_sizes(p, "max_size"),
                                         p.list<float>("aspect_ratio"), p.get<bool>("flip", true)}),
                       l.filled);
  return {l.b.constant(priors.reshaped({1, 2, priors.shape()[1]}))};
}

ValueIds detection_output(const Layer& l) {
  // A fourth bottom is the image, to draw on.
  l.expect_inputs(3, 4);
  TextFields& p = l.settings("detection_output_param");
  p.ignore({"save_output_param", "visualize", "visualize_threshold", "save_file"});
  l.fields.ignore({"transform_param"});
  TextFields& nms = p.group("nms_param");
  if (nms.get<float>("eta", 1) != 1)
    unsupported("adaptive suppression is not supported; set eta: 1");
  const std::string_view code = p.choice("code_type", {"CORNER", "CENTER_SIZE", "CORNER_SIZE"});
  const ssd::DetectionOutput layer{
      .classes = p.get<int64_t>("num_classes"),
      .background = p.get<int64_t>("background_label_id", 0),
      .share_location = p.get<bool>("share_location", true),
      .code = code == "CORNER"        ? ssd::BoxCode::kCorner
              : code == "CENTER_SIZE" ? ssd::BoxCode::kCenterSize
                                      : ssd::BoxCode::kCornerSize,
      .variance_in_target = p.get<bool>("variance_encoded_in_target", false),
      .score_threshold = p.get<float>("confidence_threshold", std::numeric_limits<float>::lowest()),
      .overlap_threshold = nms.get<float>("nms_threshold", 0.3F),
      .max_per_class = nms.get<int64_t>("top_k", -1),
      .max_per_image = p.get<int64_t>("keep_top_k", -1),
      .clip_before = p.get<bool>("clip", false)};
  return {ssd::detection_output(l.b, layer, l.inputs[0], l.inputs[1], l.inputs[2])};
}

}  // namespace

Rules ssd_rules() { return {{"DetectionOutput", detection_output}, {"PriorBox", prior_box}}; }

}  // namespace octavo::caffe
