// Interpolate and GridSample.
#include <algorithm>

#include "base/error.h"
#include "base/strided_copy.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/nhwc_ops.h"
#include "formats/openvino/rules/layer.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/vision/resize.h"
#include "ops/vision/sampling.h"

namespace octavo::openvino {
namespace {

// The filter and the mapping of coordinates.
ops::Resize resize_of(const Layer& l) {
  TextFields& data = l.data;
  const std::string_view mode = data.choice(
      "mode", {"nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"});
  const bool pillow = mode.ends_with("pillow");
  if (data.get<bool>("antialias", false) && mode == "linear") {
    unsupported("antialias is supported only in the modes bilinear_pillow and bicubic_pillow");
  }
  ops::Resize op{.antialias = pillow,
                 .cubic_coeff_a = data.get<float>("cube_coeff", -0.75F),
                 .exclude_outside = pillow};
  if (pillow) op.cubic_coeff_a = -0.5F;  // Pillow's, whatever the attribute says.
  if (mode != "nearest")
    op.mode = mode.find("cubic") == std::string_view::npos ? "linear" : "cubic";
  if (l.opset < 4) {
    const bool aligned = data.get<bool>("align_corners", true);
    op.coordinate_transformation_mode =
        aligned && mode != "nearest" ? "align_corners" : "asymmetric";
    op.nearest_mode = "simple";
    return op;
  }
  const std::string_view coordinates = data.choice(
      "coordinate_transformation_mode",
      {"half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"});
  if (!pillow) op.coordinate_transformation_mode = coordinates;
  op.nearest_mode = data.choice(
      "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"});
  return op;
}

// Returns `all` with its entries at `axes` replaced by `values`.
ValueId with_entries(Builder& b, ValueId all, const Ints& axes, ValueId values) {
  const int64_t rank = b.type(all).shape()[0];
  Ints order = iota(rank);
  for (int64_t i = 0; i < std::ssize(axes); ++i) order[normalize_axis(axes[i], rank)] = rank + i;
  return b.add(ops::Gather{}, {b.add(ops::Concat{}, {all, values}), b.ints(order)});
}

ValueId padded_input(const Layer& l) {
  Ints pads = l.data.list<int64_t>("pads_begin");
  Ints ends = l.data.list<int64_t>("pads_end");
  pads.resize(l.type().rank());
  ends.resize(pads.size());
  pads.insert(pads.end(), ends.begin(), ends.end());
  if (std::ranges::count(pads, 0) == std::ssize(pads)) return l.input();
  return l.b.add(ops::Pad{}, {l.input(), l.b.ints(pads)});
}

// Resizes with explicit indices. Aligned corners put many positions on whole numbers, where the
// last bit decides which way they round.
ValueId gather_aligned(Builder& b, ValueId x, ValueId sizes, const Ints& axes,
                       std::string_view mode) {
  for (const int64_t axis : axes) {
    const ValueId input = nhwc::size_at(b, arrays::shape_of(b, x), axis);
    const ValueId output = nhwc::size_at(b, sizes, axis);
    const ValueId positions = nhwc::source_positions(b, input, output, {.align_corners = true});
    const ValueId up = b.add(
        ops::Min{}, {b.add(ops::Ceil{}, {positions}), b.add(ops::Sub{}, {input, b.scalar(1)})});
    const ValueId indices =
        mode == "floor" ? positions
        : mode == "ceil"
            ? up
            : b.add(ops::Where{}, {b.add(ops::Less{}, {output, input}), up, positions});
    x = b.add(ops::Gather{axis}, {x, arrays::cast_to(b, indices, DType::kInt64)});
  }
  return x;
}

// The simple mode rounds up along an axis that shrinks, and down along one that grows. Unless all
// are known to grow, it shrinks first and then grows. `target` is the scales or the sizes.
ValueId resize_simply(Builder& b, ops::Resize op, ValueId x, ValueId target, bool by_scales) {
  const auto resize = [&](ValueId from, const char* rounding, ValueId to) {
    op.nearest_mode = rounding;
    return b.add(op, {from, {}, by_scales ? to : ValueId(), by_scales ? ValueId() : to});
  };
  const ValueId unchanged =
      by_scales ? b.floats(Floats(b.type(x).rank(), 1)) : arrays::shape_of(b, x);
  const ValueId shrunk = b.add(ops::Min{}, {target, unchanged});
  const ValueId grown = by_scales ? b.add(ops::Max{}, {target, unchanged}) : target;
  const auto is_same = [&](ValueId first, ValueId second) {
    const Tensor* a = b.graph().constant(first);
    const Tensor* c = b.graph().constant(second);
    return a != nullptr && c != nullptr && identical(*a, *c);
  };
  if (is_same(shrunk, unchanged)) return resize(x, "floor", target);
  const ValueId y = resize(x, "ceil", shrunk);
  return is_same(shrunk, target) ? y : resize(y, "floor", grown);
}

ValueIds interpolate(const Layer& l) {
  Builder& b = l.b;
  ops::Resize op = resize_of(l);
  bool by_scales = l.data.choice("shape_calculation_mode", {"sizes", "scales"}) == "scales";
  // Version 4 has an input for the sizes and one for the scales; the others have one for either.
  const bool both = l.opset >= 4 && l.opset < 11;
  const size_t axes_input = both ? 3 : 2;
  Ints axes = l.has(axes_input) ? l.ints(axes_input) : l.data.list<int64_t>("axes");
  if (axes.empty()) axes = iota(l.type().rank());
  const ValueId x = padded_input(l);
  ValueId target =
      by_scales ? with_entries(b, b.floats(Floats(l.type().rank(), 1)), axes, l.input(both ? 2 : 1))
                : with_entries(b, arrays::shape_of(b, x), axes, l.indices(1));
  if (op.mode != "nearest") op.nearest_mode = ops::Resize().nearest_mode;
  const bool gathers =
      op.coordinate_transformation_mode == "align_corners" && !op.nearest_mode.starts_with("round");
  if (by_scales && (op.antialias || gathers)) {
    // These modes use the ratio of the sizes that the scales give, not the scales themselves.
    const ValueId extents = arrays::cast_to(b, arrays::shape_of(b, x), DType::kFloat32);
    target = arrays::cast_to(b, b.add(ops::Mul{}, {extents, target}), DType::kInt64);
    by_scales = false;
  }
  if (gathers) return {gather_aligned(b, x, target, axes, op.nearest_mode)};
  if (op.nearest_mode == "simple") return {resize_simply(b, op, x, target, by_scales)};
  return {b.add(op, {x, {}, by_scales ? target : ValueId(), by_scales ? ValueId() : target})};
}

ValueIds grid_sample(const Layer& l) {
  const std::string_view mode = l.data.choice("mode", {"bilinear", "bicubic", "nearest"});
  const ops::GridSample op{
      l.data.get<bool>("align_corners", false),
      std::string(mode.substr(mode.starts_with("bi") ? 2 : 0)),
      std::string(l.data.choice("padding_mode", {"zeros", "border", "reflection"}))};
  return {l.b.add(op, l.inputs)};
}

}  // namespace

Rules resampling_rules() {
  return {{"GridSample", {grid_sample, 2}}, {"Interpolate", {interpolate, 4}}};
}

}  // namespace octavo::openvino
