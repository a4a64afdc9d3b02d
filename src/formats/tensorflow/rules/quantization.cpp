// Stored integer weights, and the nodes that quantization-aware training leaves in a graph.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/tensorflow/rules/rules.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/quantization.h"

namespace octavo::tensorflow {
namespace {

// The ranges in inputs 1 and 2: one, or one for each index along the attribute "axis".
struct Ranges {
  explicit Ranges(Call& c)
      : min(c.known_floats(1, "the range")),
        max(c.known_floats(2, "the range")),
        axis(c.attributes.get<int64_t>("axis", -1)) {
    if (min.empty() || min.size() != max.size() || (axis == -1 && min.size() != 1)) {
      fail("it has {} minima and {} maxima for axis {}", min.size(), max.size(), axis);
    }
  }

  // A value for each range, as QuantizeLinear and DequantizeLinear take them.
  ValueId listed(Call& c, const Floats& values, DType dtype = DType::kFloat32) const {
    const Shape shape = axis == -1 ? Shape() : Shape{std::ssize(values)};
    return c.b.constant(cast(Tensor::of(shape, values), dtype));
  }

  // A value for each range, shaped to broadcast against the first input.
  ValueId spread(Call& c, const Floats& values) const {
    if (axis == -1) return listed(c, values);
    Shape shape(c.type(0).rank() - normalize_axis(axis, c.type(0).rank()), 1);
    shape[0] = std::ssize(values);
    return c.b.constant(Tensor::of(shape, values));
  }

  Floats min;
  Floats max;
  int64_t axis;
};

// real = level * scale + offset
struct Affine {
  float scale = 1;
  double offset = 0;
};

Affine dequantization_affine(const std::string& mode, DType dtype, bool narrow, float min,
                             float max) {
  const auto lowest = static_cast<float>(lowest_of(dtype));
  const auto highest = static_cast<float>(highest_of(dtype));
  if (mode == "SCALED") {
    const float from_min = lowest == 0 ? 0 : min / (narrow ? lowest + 1 : lowest);
    return {.scale = std::max(from_min, max / highest)};
  }
  if (mode != "MIN_COMBINED" && mode != "MIN_FIRST") fail("mode '{}' is not known", mode);
  const float scale = (max - min) / (highest - lowest);
  // MIN_FIRST moves the range so that 0 is one of the levels.
  const bool moves = mode == "MIN_FIRST" && scale != 0;
  const double start = moves ? double{std::round(min / scale)} * scale : min;
  return {.scale = scale, .offset = start - double{lowest} * scale};
}

Results dequantize(Call& c) {
  const DType stored = c.type(0).dtype;
  if (!is_integer(stored)) fail("its input is {}, not quantized", name_of(stored));
  const Ranges ranges(c);
  const auto mode = c.attributes.get<std::string>("mode", "MIN_COMBINED");
  const auto narrow = c.attributes.get<bool>("narrow_range", false);
  Floats scales;
  Floats offsets;
  Floats zero_points;
  bool zero_is_a_level = size_of(stored) == 1;
  for (size_t i = 0; i < ranges.min.size(); ++i) {
    const Affine affine = dequantization_affine(mode, stored, narrow, ranges.min[i], ranges.max[i]);
    const double zero = -affine.offset / affine.scale;
    scales.push_back(affine.scale);
    offsets.push_back(static_cast<float>(affine.offset));
    zero_points.push_back(static_cast<float>(std::round(zero)));
    // A ten-thousandth of a level is the rounding error of a float32 range.
    zero_is_a_level &= affine.scale > 0 && std::abs(zero - std::round(zero)) < 1e-4 &&
                       std::round(zero) >= double(lowest_of(stored)) &&
                       std::round(zero) <= double(highest_of(stored));
  }
  ValueId y;
  if (zero_is_a_level) {
    y = c.b.add(ops::DequantizeLinear{.axis = std::max<int64_t>(ranges.axis, 0)},
                {c.input(0), ranges.listed(c, scales), ranges.listed(c, zero_points, stored)});
  } else {
    y = arrays::cast_to(c.b, c.input(0), DType::kFloat32);
    y = c.b.add(ops::Mul{}, {y, ranges.spread(c, scales)});
    y = c.b.add(ops::Add{}, {y, ranges.spread(c, offsets)});
  }
  return arrays::cast_to(c.b, y, c.attributes.get<DType>("dtype", DType::kFloat32));
}

Results fake_quant(Call& c) {
  const bool fixed = c.node.op == "FakeQuantWithMinMaxArgs";
  const Floats min = fixed ? Floats{c.attributes.get<float>("min", -6)} : c.known_floats(1, "min");
  const Floats max = fixed ? Floats{c.attributes.get<float>("max", 6)} : c.known_floats(2, "max");
  return arrays::fake_quant(c.b, c.input(0), min, max, c.attributes.get<int64_t>("num_bits", 8),
                            c.attributes.get<bool>("narrow_range", false));
}

// Quantizes symmetrically, with the smallest scale that covers the range, and dequantizes.
Results quantize_and_dequantize(Call& c) {
  c.attributes.ignore({"round_mode"});  // It decides only ties, which we round to even.
  const bool third = c.node.op == "QuantizeAndDequantizeV3";
  if (!c.attributes.get<bool>("range_given", third)) {
    unsupported("a range that follows the data is not supported; set range_given");
  }
  const int64_t bits = third ? arrays::known_int(c.b, c.input(3), "num_bits")
                             : c.attributes.get<int64_t>("num_bits", 8);
  if (bits < 2 || bits > 8) unsupported("num_bits is {}, but must be 2 to 8", bits);
  const auto is_signed = c.attributes.get<bool>("signed_input", true);
  const auto narrow = c.attributes.get<bool>("narrow_range", false);
  const auto highest = static_cast<float>((1 << (is_signed ? bits - 1 : bits)) - 1);
  const float lowest = !is_signed ? 0 : narrow ? -highest : -highest - 1;

  Ranges ranges(c);
  Floats scales;
  for (size_t i = 0; i < ranges.min.size(); ++i) {
    const float scale = std::max(is_signed ? ranges.min[i] / lowest : 0, ranges.max[i] / highest);
    if (!std::isfinite(scale) || scale <= 0) {
      fail("[{}, {}] is not a range", ranges.min[i], ranges.max[i]);
    }
    scales.push_back(scale);
    ranges.min[i] = lowest * scale;
    ranges.max[i] = highest * scale;
  }
  ValueId x = c.input(0);
  if (bits < 8 || (is_signed && narrow)) {
    x = c.b.add(ops::Max{}, {x, ranges.spread(c, ranges.min)});
    x = c.b.add(ops::Min{}, {x, ranges.spread(c, ranges.max)});
  }
  const int64_t axis = std::max<int64_t>(ranges.axis, 0);
  const ValueId scale = ranges.listed(c, scales);
  const ValueId zero =
      ranges.listed(c, Floats(scales.size()), is_signed ? DType::kInt8 : DType::kUInt8);
  x = c.b.add(ops::QuantizeLinear{.axis = axis}, {x, scale, zero});
  return c.b.add(ops::DequantizeLinear{.axis = axis}, {x, scale, zero});
}

}  // namespace

Rules quantization_rules() {
  return {{"Dequantize", dequantize},
          {"FakeQuantWithMinMaxArgs", fake_quant},
          {"FakeQuantWithMinMaxVars", fake_quant},
          {"FakeQuantWithMinMaxVarsPerChannel", fake_quant},
          {"QuantizeAndDequantizeV2", quantize_and_dequantize},
          {"QuantizeAndDequantizeV3", quantize_and_dequantize},
          {"QuantizeAndDequantizeV4", quantize_and_dequantize}};
}

}  // namespace octavo::tensorflow
