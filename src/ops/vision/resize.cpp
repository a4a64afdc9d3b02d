#include "ops/vision/resize.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/operands.h"
#include "ops/vision/interpolation.h"

namespace octavo::ops {
namespace {

constexpr size_t kRoi = 1;
constexpr size_t kScales = 2;
constexpr size_t kSizes = 3;

enum class Filter { kNearest, kLinear, kCubic };
enum class Rounding { kHalfDown, kHalfUp, kFloor, kCeil };
enum class Aspect { kStretch, kNotLarger, kNotSmaller };
enum class Coordinates {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kCrop,
  kHalfPixelForNearest,
};

struct Modes {
  Filter filter;
  Rounding rounding;
  Aspect aspect;
  Coordinates coordinates;
};

Modes modes_of(const Resize& op) {
  return {Filter(choice_of("mode", op.mode, {"nearest", "linear", "cubic"})),
          Rounding(choice_of("nearest_mode", op.nearest_mode,
                             {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
          Aspect(choice_of("keep_aspect_ratio_policy", op.keep_aspect_ratio_policy,
                           {"stretch", "not_larger", "not_smaller"})),
          Coordinates(choice_of(
              "coordinate_transformation_mode", op.coordinate_transformation_mode,
              {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
               "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}))};
}

// The scaling of one axis. Coordinates are computed in float32, as in ONNX Runtime, because their
// rounding decides ties in the nearest mode.
struct Stretch {
  int64_t input = 0;
  int64_t output = 0;
  float scale = 1;
  float roi_begin = 0;
  float roi_end = 1;
};

Ints named_axes(const Resize& op, int64_t rank) {
  return op.axes.empty() ? iota(rank) : normalize_axes(op.axes, rank);
}

int64_t to_extent(float extent) {
  if (!(extent < 0x1p48F)) fail("the output would be too large");
  return static_cast<int64_t>(extent);
}

Stretch by_scale(int64_t input, float scale) {
  return {input, to_extent(static_cast<float>(input) * scale), scale};
}

std::vector<Stretch> to_sizes(Aspect aspect, const Ints& inputs, const Ints& sizes) {
  std::vector<Stretch> stretches;
  Floats scales;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (sizes[i] < 0 || (inputs[i] == 0 && sizes[i] > 0)) {
      fail("an axis of {} elements cannot be resized to {}", inputs[i], sizes[i]);
    }
    scales.push_back(inputs[i] == 0 ? 1
                                    : static_cast<float>(sizes[i]) / static_cast<float>(inputs[i]));
    stretches.push_back({inputs[i], sizes[i], scales.back()});
  }
  if (aspect == Aspect::kStretch) return stretches;
  for (Stretch& stretch : stretches) {
    stretch.scale =
        aspect == Aspect::kNotLarger ? std::ranges::min(scales) : std::ranges::max(scales);
    stretch.output = to_extent(std::round(stretch.scale * static_cast<float>(stretch.input)));
  }
  return stretches;
}

// An empty tensor stands for one that is left out.
bool given(const InferContext& c, size_t input) {
  if (!c.has(input)) return false;
  const TensorType& type = c.type(input);
  return !type.is_static() || element_count(type.shape()) > 0;
}

Dims scaled_extents(const InferContext& c, const Dims& inputs) {
  float_input(c, kScales);
  expect_dims(c, kScales, "the scales", {std::ssize(inputs)});
  Dims outputs(inputs.size());
  if (c.constant(kScales) == nullptr) return outputs;
  const Floats scales = to_floats(*c.constant(kScales));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!(scales[i] > 0)) fail("a scale is {}, but must be positive", scales[i]);
    if (scales[i] == 1) {
      outputs[i] = inputs[i];
    } else if (inputs[i].known()) {
      outputs[i] = by_scale(inputs[i].value(), scales[i]).output;
    }
  }
  return outputs;
}

Dims sized_extents(const InferContext& c, Aspect aspect, const Dims& inputs) {
  expect_kind(c, kSizes, Kinds::kIntegers);
  expect_dims(c, kSizes, "the sizes", {std::ssize(inputs)});
  const std::optional<Ints> sizes = c.ints(kSizes);
  if (const std::optional<Ints> extents = to_numbers(inputs); extents && sizes) {
    Dims outputs;
    for (const Stretch& one : to_sizes(aspect, *extents, *sizes)) outputs.emplace_back(one.output);
    return outputs;
  }
  const Dims unknown(inputs.size());
  return aspect == Aspect::kStretch ? c.elements(kSizes).value_or(unknown) : unknown;
}

// The input coordinate of an output element.
float source_of(Coordinates coordinates, const Stretch& stretch, int64_t index) {
  const auto x = static_cast<float>(index);
  const auto input = static_cast<float>(stretch.input);
  const auto output = static_cast<float>(stretch.output);
  const float centered = (x + 0.5F) / stretch.scale - 0.5F;
  switch (coordinates) {
    case Coordinates::kHalfPixel:
      return centered;
    case Coordinates::kSymmetric:
      return input / 2 * (1 - output / (stretch.scale * input)) + centered;
    case Coordinates::kPytorch:
      return stretch.output > 1 ? centered : 0;
    case Coordinates::kAlignCorners:
      return stretch.output > 1 ? x * (input - 1) / (output - 1) : 0;
    case Coordinates::kAsymmetric:
      return x / stretch.scale;
    case Coordinates::kHalfPixelForNearest:
      return (x + 0.5F) / stretch.scale;
    case Coordinates::kCrop:
      break;
  }
  if (stretch.output == 1) return (stretch.roi_begin + stretch.roi_end) * (input - 1) / 2;
  return stretch.roi_begin * (input - 1) +
         x * (stretch.roi_end - stretch.roi_begin) * (input - 1) / (output - 1);
}

double nearest(Rounding rounding, double position) {
  if (rounding == Rounding::kHalfDown) return std::ceil(position - 0.5);
  if (rounding == Rounding::kHalfUp) return std::floor(position + 0.5);
  return rounding == Rounding::kFloor ? std::floor(position) : std::ceil(position);
}

// Appends the taps of one output element. `squeeze` is under 1 where the filter is widened.
void add_taps(const Resize& op, Filter filter, int64_t input, double position, double squeeze,
              ResizeAxis& axis) {
  const int64_t first = static_cast<int64_t>(std::floor(position)) - axis.taps / 2 + 1;
  double total = 0;
  for (int64_t source = first; source < first + axis.taps; ++source) {
    const double distance = (static_cast<double>(source) - position) * squeeze;
    double weight = filter == Filter::kLinear ? linear_weight(distance)
                                              : cubic_weight(distance, op.cubic_coeff_a);
    if (op.exclude_outside && (source < 0 || source >= input)) weight = 0;
    axis.sources.push_back(std::clamp<int64_t>(source, 0, input - 1));
    axis.weights.push_back(weight);
    total += weight;
  }
  if (total == 0) return;
  for (double& weight : std::span(axis.weights).last(axis.taps)) weight /= total;
}

ResizeAxis plan_axis(const Resize& op, const Modes& modes, int64_t index, const Stretch& stretch) {
  ResizeAxis axis{.axis = index};
  if (stretch.output == 0) return axis;
  const double squeeze = op.antialias ? std::min(stretch.scale, 1.0F) : 1;
  if (modes.filter != Filter::kNearest) {
    const double radius = modes.filter == Filter::kLinear ? 1 : 2;
    axis.taps = 2 * static_cast<int64_t>(std::ceil(radius / squeeze));
  }
  axis.sources.reserve(element_count(Shape{stretch.output, axis.taps}));
  const auto last = static_cast<double>(stretch.input - 1);
  for (int64_t i = 0; i < stretch.output; ++i) {
    double position = source_of(modes.coordinates, stretch, i);
    const bool outside =
        modes.coordinates == Coordinates::kCrop && !(position >= 0 && position <= last);
    axis.outside.push_back(outside);
    if (outside) position = 0;
    if (modes.filter == Filter::kNearest) {
      const double source = std::clamp(nearest(modes.rounding, position), 0.0, last);
      axis.sources.push_back(static_cast<int64_t>(source));
      axis.weights.push_back(1);
    } else {
      add_taps(op, modes.filter, stretch.input, position, squeeze, axis);
    }
  }
  return axis;
}

// Resamples `values` along one axis, and updates `shape`.
std::vector<double> resample(const std::vector<double>& values, Shape& shape,
                             const ResizeAxis& axis, double extrapolation) {
  const int64_t outer = element_count(shape, 0, axis.axis);
  const int64_t inner = element_count(shape, axis.axis + 1, std::ssize(shape));
  const int64_t input = shape[axis.axis];
  const int64_t output = std::ssize(axis.outside);
  shape[axis.axis] = output;
  std::vector<double> result(element_count(shape));
  for (int64_t row = 0; row < outer * output; ++row) {
    const int64_t i = row % output;
    double* out = &result[row * inner];
    if (axis.outside[i]) {
      std::fill_n(out, inner, extrapolation);
      continue;
    }
    for (int64_t tap = i * axis.taps; tap < (i + 1) * axis.taps; ++tap) {
      const double weight = axis.weights[tap];
      const double* in = &values[(row / output * input + axis.sources[tap]) * inner];
      for (int64_t j = 0; j < inner && weight != 0; ++j) out[j] += weight * in[j];
    }
  }
  return result;
}

}  // namespace

std::vector<ResizeAxis> resize_axes(const Resize& op, const Shape& input, const Tensor& roi,
                                    const Tensor& scales, const Tensor& sizes) {
  const Modes modes = modes_of(op);
  const Ints axes = named_axes(op, std::ssize(input));
  std::vector<Stretch> stretches;
  if (sizes.size() > 0) {
    stretches = to_sizes(modes.aspect, permuted(input, axes), to_ints(sizes));
  } else {
    const Floats factors = to_floats(scales);
    for (size_t i = 0; i < axes.size(); ++i)
      stretches.push_back(by_scale(input[axes[i]], factors[i]));
  }
  const Floats region = modes.coordinates == Coordinates::kCrop ? to_floats(roi) : Floats();
  std::vector<ResizeAxis> changed;
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = stretches[i];
    if (!region.empty()) {
      stretch.roi_begin = region[i];
      stretch.roi_end = region[axes.size() + i];
    }
    const bool whole = stretch.roi_begin == 0 && stretch.roi_end == 1;
    if (stretch.scale == 1 && whole && (sizes.size() == 0 || stretch.output == stretch.input))
      continue;
    changed.push_back(plan_axis(op, modes, axes[i], stretch));
  }
  return changed;
}

void Resize::infer(InferContext& c) const {
  c.expect_inputs(1, 4);
  const Modes modes = modes_of(*this);
  if (!given(c, kScales) && !given(c, kSizes)) fail("it needs either scales or sizes");
  const size_t target = given(c, kSizes) ? kSizes : kScales;
  const bool both = given(c, kScales) && given(c, kSizes);
  if (both && c.type(kScales).is_static() && c.type(kSizes).is_static()) {
    fail("it has both scales and sizes, but takes only one of them");
  }
  TensorType y = c.type(0);
  if (!y.has_rank()) {
    const std::optional<Dims> sizes = c.elements(kSizes);
    if (!axes.empty() || target != kSizes || !sizes) return c.set(0, y);
    y.dims = Dims(sizes->size());
  }
  const Ints named = named_axes(*this, y.rank());
  if (modes.coordinates == Coordinates::kCrop && given(c, kRoi)) {
    expect_dims(c, kRoi, "the region", {2 * std::ssize(named)});
  }
  const Dims inputs = permuted(*y.dims, named);
  Dims outputs(named.size());
  if (!both) {
    outputs = target == kSizes ? sized_extents(c, modes.aspect, inputs) : scaled_extents(c, inputs);
  }
  for (size_t i = 0; i < named.size(); ++i) (*y.dims)[named[i]] = outputs[i];
  c.set(0, y);
}

void Resize::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  const auto optional = [&](size_t input) { return c.has(input) ? c.input(input) : Tensor(); };
  Shape shape = x.shape();
  std::vector<double> values = to_doubles(x);
  auto changes = resize_axes(*this, shape, optional(kRoi), optional(kScales), optional(kSizes));
  // Axes that shrink go first, so that no intermediate tensor is larger than both the input and the
  // output.
  std::ranges::stable_partition(
      changes, [&](const ResizeAxis& axis) { return std::ssize(axis.outside) < shape[axis.axis]; });
  for (const ResizeAxis& axis : changes)
    values = resample(values, shape, axis, extrapolation_value);
  if (is_integer(x.dtype())) {
    const auto lowest = static_cast<double>(lowest_of(x.dtype()));
    const auto highest = static_cast<double>(highest_of(x.dtype()));
    for (double& value : values) value = std::clamp(std::nearbyint(value), lowest, highest);
  }
  c.set_doubles(0, values);
}

}  // namespace octavo::ops
