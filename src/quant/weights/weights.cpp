#include "quant/weights/weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dtype.h"
#include "compile/quantizers.h"
#include "quant/weights/headroom.h"

namespace octavo {
namespace {

// Half of int32's range: the rest is room for rounding and for the correction of the bias.
constexpr double kMaxAccumulator = 0x1p30;

// The product of two scales must stay a normal float.
constexpr double kMinBiasScale = 1e-30;

template <class T>
double mean_product(const WeightedLayer& layer, const Tensor& matrix, int64_t channel,
                    std::span<const double> im2col_means) {
  const std::span<const T> weights =
      matrix.values<T>().subspan(layer.channel_offset(channel), layer.depth());
  return std::inner_product(weights.begin(), weights.end(),
                            &im2col_means[channel / layer.outputs * layer.depth()], 0.0);
}

int32_t to_bias(double steps) {
  return static_cast<int32_t>(std::nearbyint(std::clamp(steps, -kMaxAccumulator, kMaxAccumulator)));
}

// Below this scale, a row's accumulator could overflow.
double min_scale(const FloatWeights& floats, int64_t row, float input_scale) {
  double bias = 0;
  for (int64_t c = row; c < floats.layer.channels(); c += floats.layer.rows())
    bias = std::max<double>(bias, std::fabs(floats.bias[c]));
  double l1_norm = 0;
  for (const float weight : floats.row(row)) l1_norm += std::fabs(weight);
  const auto max_input = static_cast<double>(QuantSpec(DType::kUInt8).max());
  return std::max((bias / input_scale + max_input * l1_norm) / kMaxAccumulator,
                  kMinBiasScale / std::min(input_scale, 1.0F));
}

template <class T>
Floats round_into(std::span<const float> values, size_t row_length, float max_level,
                  std::span<T> levels) {
  constexpr float kMinScale = 1e-30F;
  Floats scales;
  for (size_t first = 0; first < values.size(); first += row_length) {
    float largest = 0;
    for (const float value : values.subspan(first, row_length))
      largest = std::max(largest, std::fabs(value));
    const float scale = std::max(largest / max_level, kMinScale);
    for (size_t i = first; i < first + row_length; ++i)
      levels[i] = static_cast<T>(std::rint(values[i] / scale));
    scales.push_back(scale);
  }
  return scales;
}

}  // namespace

QuantSpec weight_spec(quant::Precision precision) {
  QuantSpec spec = precision == quant::Precision::kInt16 ? DType::kInt16 : DType::kInt8;
  spec.symmetric = true;
  return spec;
}

bool fits_float16(const Tensor& real) {
  constexpr float kMaxFloat16 = 65504;
  return std::ranges::all_of(real.values<float>(),
                             [](float x) { return std::fabs(x) <= kMaxFloat16; });
}

Rounded round_rows(const Tensor& real, int64_t rows, const QuantSpec& spec, float max_level) {
  const DType dtype = spec.storage;
  if (max_level == 0) max_level = static_cast<float>(spec.max());
  Tensor integers(dtype, real.shape());
  const auto fill = [&](auto levels) {
    return round_into(real.values<float>(), real.size() / rows, max_level, levels);
  };
  Floats scales = dtype == DType::kInt8    ? fill(integers.values<int8_t>())
                  : dtype == DType::kInt16 ? fill(integers.values<int16_t>())
                                           : fill(integers.values<int32_t>());
  return {std::move(integers), std::move(scales)};
}

Floats QuantizedWeights::bias_scales() const {
  Floats result;
  for (int64_t c = 0; c < bias.size(); ++c) result.push_back(unit(c));
  return result;
}

WeightGrid weight_grid(const WeightedLayer& layer, const quant::LayerChoice& choice,
                       quant::Scheme scheme, int default_int16_depth) {
  const int int16_depth = choice.int16_depth == quant::LayerChoice::kMeasuredDepth
                              ? default_int16_depth
                              : choice.int16_depth;
  return {std::min(int16_depth, max_accumulation_depth(layer)), choice.per_channel,
          scheme == quant::Scheme::kPowerOfTwo, choice.weight_limit};
}

FloatWeights FloatWeights::of(const Graph& graph, const WeightedLayer& layer) {
  return {layer, layer.to_matrix(real_constant(graph, layer.weights())),
          layer.bias ? to_floats(real_constant(graph, layer.bias)) : Floats(layer.channels())};
}

QuantizedWeights round_weights(const FloatWeights& floats, const WeightGrid& grid,
                               float input_scale, ThreadPool* pool) {
  const WeightedLayer& layer = floats.layer;
  ThreadPool alone(1);
  ThreadPool& workers = pool != nullptr ? *pool : alone;
  const Headroom headroom(layer, grid.int16_depth);
  QuantizedWeights result{Tensor(WeightGrid::spec().storage, floats.matrix.shape()),
                          Floats(layer.rows()), input_scale,
                          Tensor(DType::kInt32, {layer.channels()})};
  workers.parallel_for(layer.rows(), [&](int64_t r, int) {
    Floats limited;
    for (size_t k = 0; grid.limit > 0 && k < floats.row(r).size(); ++k)
      limited.push_back(std::clamp(floats.row(r)[k], -grid.limit, grid.limit));
    const double scale = std::max(headroom.best_scale(limited.empty() ? floats.row(r) : limited),
                                  min_scale(floats, r, input_scale));
    result.scales[r] =
        static_cast<float>(grid.power_of_two ? std::exp2(std::ceil(std::log2(scale))) : scale);
  });
  if (!grid.per_channel) result.scales.assign(layer.rows(), std::ranges::max(result.scales));
  const int64_t length = floats.matrix.shape()[1];
  workers.parallel_for(layer.rows(), [&](int64_t r, int) {
    headroom.round(floats.row(r), result.scales[r],
                   result.matrix.values<int8_t>().subspan(r * length, length));
  });
  shift_bias(result, std::vector<double>(floats.bias.begin(), floats.bias.end()));
  return result;
}

bool rescale_input(QuantizedWeights& integers, float input_scale) {
  if (input_scale == integers.input_scale) return true;
  if (double{input_scale} * std::ranges::min(integers.scales) < kMinBiasScale / 2) return false;
  Tensor bias = integers.bias.clone();
  for (int32_t& value : bias.values<int32_t>()) {
    const double steps = value * (double{integers.input_scale} / input_scale);
    if (std::fabs(steps) > kMaxAccumulator) return false;
    value = to_bias(steps);
  }
  integers.bias = bias;
  integers.input_scale = input_scale;
  return true;
}

std::vector<double> mean_outputs(const FloatWeights& floats, std::span<const double> im2col_means) {
  std::vector<double> means(floats.bias.begin(), floats.bias.end());
  for (int64_t c = 0; c < std::ssize(means); ++c)
    means[c] += mean_product<float>(floats.layer, floats.matrix, c, im2col_means);
  return means;
}

std::vector<double> mean_outputs(const WeightedLayer& layer, const QuantizedWeights& integers,
                                 std::span<const double> im2col_means) {
  std::vector<double> means = to_doubles(integers.bias);
  for (int64_t c = 0; c < std::ssize(means); ++c) {
    means[c] +=
        mean_product<int8_t>(layer, integers.matrix, c, im2col_means) / integers.input_scale;
    means[c] *= integers.unit(c);
  }
  return means;
}

void shift_bias(QuantizedWeights& integers, std::span<const double> shifts) {
  integers.bias = integers.bias.clone();
  const std::span<int32_t> bias = integers.bias.values<int32_t>();
  for (int64_t c = 0; c < std::ssize(shifts); ++c)
    bias[c] = to_bias(bias[c] + shifts[c] / integers.unit(c));
}

}  // namespace octavo
