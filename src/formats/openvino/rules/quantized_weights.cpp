#include "formats/openvino/rules/quantized_weights.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "ops/nn/quantization.h"

namespace octavo::openvino {
namespace {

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

// Rounding the limits moves a whole zero point by about 1e-5, far less than this tolerance.
bool is_whole(double zero_point) {
  return std::fabs(zero_point) < 1e6 && std::fabs(zero_point - std::round(zero_point)) < 0.01;
}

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

}  // namespace octavo::openvino
