// Building pre- and postprocessing into a model:
//
//   model.set_layout("image", Layout("NCHW"));
//   model = add_preprocessing(model, "image", {
//       .dtype = DType::kUInt8,
//       .layout = Layout("NHWC"),
//       .steps = {step::ConvertType{}, step::Mean{{127.5}}, step::Scale{{127.5}}}});
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "octavo/export.h"
#include "octavo/layout.h"
#include "octavo/model.h"
#include "octavo/tensor_info.h"

namespace OCTAVO_PUBLIC octavo {

// RGBX and BGRX have a fourth channel that is ignored.
//
// The YUV formats, NV12 and I420, are NHWC. In one plane they are [N,3H/2,W,1]. Two or three planes
// replace the input NAME by inputs of their own: "NAME/y" [N,H,W,1], with "NAME/uv" [N,H/2,W/2,2]
// or with "NAME/u" and "NAME/v" [N,H/2,W/2,1].
enum class ColorFormat : uint8_t {
  kRgb,
  kBgr,
  kRgbx,
  kBgrx,
  kGrey,
  kNv12,
  kNv12TwoPlanes,
  kI420,
  kI420ThreePlanes,
};

namespace step {

// Converts to `dtype`, by default the model's. For an integer type, floats are rounded to nearest.
// They saturate if it has 8 or 16 bits; for a wider one, they must lie in its range.
struct ConvertType {
  std::optional<DType> dtype;
};

// Transposes to `layout`, by default the model's. An axis that only one side has must have size 1.
struct ConvertLayout {
  Layout layout;
};

// Axis i of the result is axis order[i].
struct Transpose {
  std::vector<int64_t> order;
};

// Resizes the axes H and W, which the layout must name. A size of 0 means the model's.
struct Resize {
  enum Method : uint8_t { kNearest, kLinear, kCubic };
  Method method = kLinear;
  int64_t height = 0;
  int64_t width = 0;
};

// Keeps [begin, end) of each axis. Negative numbers count from the end.
struct Crop {
  std::vector<int64_t> begin;
  std::vector<int64_t> end;
};

// Subtracts one value, or one for each channel (axis C). The tensor must hold floats.
struct Mean {
  std::vector<float> values;
};

// Divides by one value, or by one for each channel (axis C). The tensor must hold floats.
struct Scale {
  std::vector<float> values;
};

// Reverses the axis C, as from RGB to BGR.
struct ReverseChannels {};

// Converts from Preprocessing::color, which must be set, to RGB, BGR or grey.
struct ConvertColor {
  ColorFormat format = ColorFormat::kRgb;
};

// Applies any model that has one input and one output.
struct Custom {
  Model model;
};

}  // namespace step

using PreprocessStep =
    std::variant<step::ConvertType, step::ConvertLayout, step::Transpose, step::Resize, step::Crop,
                 step::Mean, step::Scale, step::ReverseChannels, step::ConvertColor, step::Custom>;

// Describes the tensor that the caller supplies, and the steps that turn it into the model's input.
// An unset member is the same as the model's. Any conversion of type or layout that is still needed
// after the steps is added automatically.
struct Preprocessing {
  std::optional<DType> dtype;
  Layout layout;
  std::optional<PartialShape> shape;
  std::optional<Dimension> height;  // These two set only the picture's axes H and W.
  std::optional<Dimension> width;
  std::optional<ColorFormat> color;
  std::vector<PreprocessStep> steps;
};

// The tensor that the caller wants in place of an output.
struct Postprocessing {
  std::optional<DType> dtype;
  Layout layout;
};

// Each returns a model with the processing built into its graph. The model's own layouts come from
// Model::set_layout(). Stored image options keep only what the steps do not already do.
Model add_preprocessing(const Model& model, std::string_view input, const Preprocessing& how);
Model add_postprocessing(const Model& model, std::string_view output, const Postprocessing& how);

// Makes each image input take uint8 NHWC pixels, RGB or grey, by moving the channel order, mean and
// scale of its image options into the graph. Resizing and cropping remain image options. If any
// input has image options, those without are left alone. Throws if no input looks like an image, or
// a float one has no pixel range.
Model embed_image_options(const Model& model);

}  // namespace octavo
