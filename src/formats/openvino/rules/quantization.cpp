// FakeQuantize, which rounds to `levels` values over one range and maps those onto another, and the
// recovery of quantized weights (quantized_weights.h).
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided_copy.h"
#include "formats/openvino/rules/layer.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"

namespace octavo::openvino {
namespace {

constexpr int64_t kByteLevels = 256;

// Whether a zero point that was worked out from float32 limits stands for a whole number.
// Rounding the limits moves a whole zero point by about 1e-5, far less than this tolerance.
bool is_whole(double zero_point) {
  return std::fabs(zero_point) < 1e6 && std::fabs(zero_point - std::round(zero_point)) < 0.01;
}

ValueId by_formula(const Layer& l, int64_t levels) {
  Builder& b = l.b;
  const auto apply = [&](Op op, ValueId x, ValueId y) { return b.add(std::move(op), {x, y}); };
  const ValueId x = l.input();
  const ValueId max_level = b.scalar(static_cast<double>(levels - 1), l.type().dtype);
  const ValueId fraction = apply(ops::Div{}, apply(ops::Sub{}, x, l.input(1)),
                                 apply(ops::Sub{}, l.input(2), l.input(1)));
  const ValueId level = b.add(ops::Round{}, {apply(ops::Mul{}, fraction, max_level)});
  const ValueId scale = apply(ops::Div{}, apply(ops::Sub{}, l.input(4), l.input(3)), max_level);
  const ValueId inside = apply(ops::Add{}, apply(ops::Mul{}, level, scale), l.input(3));
  const ValueId below = apply(ops::LessOrEqual{}, x, apply(ops::Min{}, l.input(1), l.input(2)));
  const ValueId above = apply(ops::Greater{}, x, apply(ops::Max{}, l.input(1), l.input(2)));
  return b.add(ops::Where{}, {below, l.input(3), b.add(ops::Where{}, {above, l.input(4), inside})});
}

// Returns the quantization of the range in inputs `low` and `low` + 1, if those are constants.
std::optional<AffineQuantization> quantization_of(const Layer& l, size_t low, int64_t levels) {
  const Tensor* begin = l.b.graph().constant(l.input(low));
  const Tensor* end = l.b.graph().constant(l.input(low + 1));
  if (begin == nullptr || end == nullptr || levels > kByteLevels ||
      l.type().dtype != DType::kFloat32) {
    return std::nullopt;
  }
  // Two limits that broadcast against each other could make a tensor of any size.
  const Dims both = broadcast(to_dims(begin->shape()), to_dims(end->shape()));
  if (element_count(TensorType{.dims = both}.shape()) > std::max(begin->size(), end->size()))
    return std::nullopt;
  const Tensor range = evaluate(ops::Sub{}, {*end, *begin})[0];
  const Tensor scale =
      evaluate(ops::Div{}, {range, Tensor::scalar(static_cast<float>(levels - 1))})[0];
  const Tensor zero_point = evaluate(ops::Div{}, {evaluate(ops::Neg{}, {*begin})[0], scale})[0];
  return AffineQuantization{scale, zero_point, DType::kUInt8};
}

// The operands of a QuantizeLinear or a DequantizeLinear.
struct QdqOperands {
  int64_t axis = 1;
  Tensor scale;
  Tensor zero_point;
};

// Returns nullopt unless the zero points are whole and the parameters vary along at most one axis.
std::optional<QdqOperands> to_qdq(const std::optional<AffineQuantization>& affine,
                                  const TensorType& x) {
  if (!affine || affine->scale.size() == 0) return std::nullopt;
  Floats scales = to_floats(affine->scale);
  std::vector<double> zeros = to_doubles(affine->zero_point);
  for (size_t i = 0; i < scales.size(); ++i) {
    if (!(scales[i] > 0) || !std::isfinite(scales[i]) || !is_whole(zeros[i])) return std::nullopt;
    zeros[i] = std::round(zeros[i]);
    if (zeros[i] < 0 || zeros[i] >= kByteLevels) return std::nullopt;
  }
  const Shape& shape = affine->scale.shape();
  if (x.has_rank() && std::ssize(shape) > x.rank()) return std::nullopt;
  const int64_t count = std::ssize(scales);
  if (std::ranges::count(scales, scales[0]) == count &&
      std::ranges::count(zeros, zeros[0]) == count) {
    return QdqOperands{1, Tensor::scalar(scales[0]), from_doubles(DType::kUInt8, {}, {zeros[0]})};
  }
  const auto long_axis = std::ranges::find(shape, count);
  if (long_axis == shape.end() || !x.has_rank()) return std::nullopt;
  const int64_t axis = x.rank() - (shape.end() - long_axis);
  if (conflict(x.dim(axis), count)) return std::nullopt;
  return QdqOperands{axis, Tensor::of({count}, scales),
                     from_doubles(DType::kUInt8, {count}, zeros)};
}

ValueIds fake_quantize(const Layer& l) {
  Builder& b = l.b;
  l.data.choice("auto_broadcast", {"numpy", "none"});
  const auto levels = l.data.get<int64_t>("levels");
  if (levels < 2) fail("levels is {}, but must be at least 2", levels);
  const std::optional<AffineQuantization> output_quantization = quantization_of(l, 3, levels);
  ValueId x = l.input();
  if (b.graph().constant(x) != nullptr) {
    const ValueId y = by_formula(l, levels);
    const Tensor* weights = b.graph().constant(y);
    if (weights != nullptr && output_quantization)
      l.quantized_weights.remember(*weights, *output_quantization);
    return {y};
  }
  const std::optional<QdqOperands> in = to_qdq(quantization_of(l, 1, levels), l.type());
  const std::optional<QdqOperands> out = to_qdq(output_quantization, l.type());
  if (!in || !out) return {by_formula(l, levels)};
  if (levels < kByteLevels) x = b.add(ops::Min{}, {x, l.input(2)});
  const ValueId q = b.add(ops::QuantizeLinear{.axis = in->axis},
                          {x, b.constant(in->scale), b.constant(in->zero_point)});
  return {b.add(ops::DequantizeLinear{.axis = out->axis},
                {q, b.constant(out->scale), b.constant(out->zero_point)})};
}

// The weights seen as [outer, channels, inner].
struct Channels {
  int64_t count;
  int64_t inner;

  int64_t of(size_t element) const { return static_cast<int64_t>(element) / inner % count; }
};

// Returns one value, or one for each channel, or none if `parameter` varies within a channel.
Floats per_channel(const Tensor& parameter, const Shape& shape, Channels channels) {
  if (parameter.size() == 1) return to_floats(parameter);
  const Floats all =
      to_floats(gather_strided(parameter, shape, broadcast_strides(parameter.shape(), shape)));
  Floats values(channels.count);
  for (int64_t i = 0; i < channels.count; ++i) values[i] = all[i * channels.inner];
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] != values[channels.of(i)]) return {};
  }
  return values;
}

bool fit(const Ints& values, DType dtype) {
  const auto [lowest, highest] = std::ranges::minmax(values);
  return lowest >= lowest_of(dtype) && highest <= highest_of(dtype);
}

}  // namespace

void QuantizedWeights::remember(const Tensor& weights, AffineQuantization affine) {
  if (weights.size() > 0) entries_[weights.bytes()] = {weights, std::move(affine)};
}

const AffineQuantization* QuantizedWeights::find(const Tensor* weights) const {
  if (weights == nullptr) return nullptr;
  const auto found = entries_.find(weights->bytes());
  const bool same = found != entries_.end() && found->second.weights.shape() == weights->shape();
  return same ? &found->second.affine : nullptr;
}

ValueId QuantizedWeights::dequantized(Builder& b, ValueId weights, int64_t axis) const {
  const Tensor* real = b.graph().constant(weights);
  const auto found = real == nullptr ? entries_.end() : entries_.find(real->bytes());
  if (found == entries_.end() || found->second.weights.size() != real->size()) return weights;
  const auto& [original, affine] = found->second;
  axis = normalize_axis(axis, real->rank());
  const Channels channels{real->shape()[axis],
                          element_count(real->shape(), axis + 1, real->rank())};
  Floats scales = per_channel(affine.scale, original.shape(), channels);
  const Floats zeros = per_channel(affine.zero_point, original.shape(), channels);
  if (scales.empty() || zeros.empty() || !std::ranges::all_of(zeros, is_whole)) return weights;
  if (zeros.size() > scales.size()) scales = Floats(zeros.size(), scales[0]);

  // A channel of zeros may have any scale, and a negative scale only mirrors the integers.
  for (float& scale : scales) scale = scale == 0 ? 1 : std::fabs(scale);
  const auto channel_of = [&](size_t i) { return scales.size() == 1 ? 0 : channels.of(i); };
  const Floats values = to_floats(*real);
  Ints integers(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const double levels = double{values[i]} / scales[channel_of(i)];
    if (!is_whole(levels)) return weights;
    integers[i] = std::llround(levels);
  }
  Ints zero_points(scales.size());
  DType dtype = DType::kInt8;
  if (!fit(integers, dtype)) {
    dtype = affine.dtype;
    for (size_t i = 0; i < scales.size(); ++i)
      zero_points[i] = std::llround(zeros[i % zeros.size()]);
    for (size_t i = 0; i < values.size(); ++i) integers[i] += zero_points[channel_of(i)];
    if (!fit(integers, dtype) || !fit(zero_points, dtype)) return weights;
  }
  const Shape shape = scales.size() == 1 ? Shape{} : Shape{channels.count};
  return b.add(
      ops::DequantizeLinear{.axis = axis},
      {b.constant(from_ints(dtype, real->shape(), integers)), b.constant(Tensor::of(shape, scales)),
       b.constant(from_ints(dtype, shape, zero_points))});
}

Rules quantization_rules() { return {{"FakeQuantize", {fake_quantize, 5}}}; }

}  // namespace octavo::openvino
