// The part of a layer that depends on its constants but not on how they are packed.

#include <algorithm>
#include <numeric>

#include "base/dtype.h"
#include "runtime/cpu/conv/layer.h"

namespace octavo {
namespace {

using engine::Linear;

// Calls body(first, count, output, step) for stretches of weights that lie next to each other.
// Weight first + i belongs to the output channel output + i * step.
template <class Body>
void for_each_stretch(const LayerWeights& weights, int64_t size, int64_t outputs,
                      const Body& body) {
  const bool by_output = weights.output_stride > 1 || size == outputs;
  const int64_t length = by_output ? size / outputs : outputs;
  for (int64_t first = 0; first < size; first += length) {
    body(first, length, by_output ? first / length : 0, by_output ? 0 : 1);
  }
}

Tensor without_zero_points(const Ints& zero_points, const LayerWeights& stored) {
  Tensor wide = cast(stored.values, DType::kInt16);
  const std::span<int16_t> values = wide.values<int16_t>();
  for_each_stretch(stored, wide.size(), std::ssize(zero_points),
                   [&](int64_t first, int64_t count, int64_t output, int64_t step) {
                     for (int64_t i = 0; i < count; ++i) {
                       values[first + i] =
                           static_cast<int16_t>(values[first + i] - zero_points[output + i * step]);
                     }
                   });
  const auto fits = [](int16_t value) { return value >= -128 && value <= 127; };
  return std::ranges::all_of(values, fits) ? cast(wide, DType::kInt8) : wide;
}

template <class T>
std::vector<uint32_t> sum_weights(const LayerWeights& weights, int64_t outputs) {
  std::vector<uint32_t> totals(outputs);
  for_each_stretch(weights, weights.values.size(), outputs,
                   [&](int64_t first, int64_t count, int64_t output, int64_t step) {
                     const T* __restrict values = &weights.values.values<T>()[first];
                     uint32_t* __restrict sums = &totals[output];
                     if (step == 0) {
                       *sums += std::accumulate(values, values + count, uint32_t{0});
                     } else {
                       for (int64_t i = 0; i < count; ++i) sums[i] += values[i];
                     }
                   });
  return totals;
}

EpilogueKernel finisher_of(const PrepareContext& binding, const LayerGeometry& geometry) {
  const Linear& layer = *engine::as_linear(binding.op);
  Floats scales;
  Floats biases;
  if (geometry.integer) {
    scales = to_floats(binding.constant(Linear::kWeightScales));
    for (float& scale : scales) scale *= layer.input.scale;
    const Tensor bias = binding.constant(Linear::kBias);
    if (bias && bias.dtype() == DType::kFloat32) biases = to_floats(bias);
  }
  const Tensor multipliers = binding.constant(Linear::kMultipliers);
  return {binding.kernels,
          layer.epilogue,
          geometry.groups * geometry.outputs,
          {std::move(scales), std::move(biases), multipliers ? to_floats(multipliers) : Floats()}};
}

// Sums wrap, here as in the kernels, so only the final one has to fit 32 bits.
void subtract_multiple(const uint32_t* from, int32_t factor, const std::vector<uint32_t>& sums,
                       uint32_t* to) {
  for (size_t c = 0; c < sums.size(); ++c)
    to[c] = from[c] - static_cast<uint32_t>(factor) * sums[c];
}

}  // namespace

LayerWeights weights_of(const PrepareContext& binding, const LayerGeometry& geometry) {
  const Tensor stored = binding.constant(Linear::kWeights);
  const bool dense = stored.rank() == 2;
  LayerWeights weights{stored, dense ? 1 : geometry.inputs * geometry.taps(),
                       dense ? geometry.outputs : geometry.taps()};
  if (!geometry.integer) return weights;
  const Ints zero_points = to_ints(binding.constant(Linear::kWeightZeroPoints));
  if (stored.dtype() != DType::kInt8 ||
      std::ranges::count(zero_points, 0) != std::ssize(zero_points)) {
    weights.values = without_zero_points(zero_points, weights);
  }
  return weights;
}

Tensor as_words(const Tensor& weights) {
  if (weights.dtype() == DType::kInt16) return weights;
  Tensor words(DType::kInt16, weights.shape());
  std::ranges::copy(weights.values<int8_t>(), words.values<int16_t>().data());
  return words;
}

int64_t heaviest_side(const LayerWeights& weights) {
  const std::span<const int8_t> values = weights.values.values<int8_t>();
  int64_t heaviest = 0;
  for (size_t first = 0; first < values.size(); first += weights.output_stride) {
    int64_t positive = 0;
    int64_t all = 0;
    for (const int8_t weight : values.subspan(first, weights.output_stride)) {
      positive += std::max<int>(weight, 0);
      all += weight;
    }
    heaviest = std::max({heaviest, positive, positive - all});
  }
  return heaviest;
}

BiasAndEpilogue::BiasAndEpilogue(const PrepareContext& binding, const LayerGeometry& geometry,
                                 const LayerWeights& weights)
    : epilogue_(finisher_of(binding, geometry)),
      initial_(DType::kUInt32, {geometry.groups * geometry.outputs + kernels::kMaxLanes}),
      zero_point_(static_cast<int32_t>(engine::as_linear(binding.op)->input.zero_point)) {
  const Tensor bias = binding.constant(Linear::kBias);
  if (bias && bias.dtype() == (geometry.integer ? DType::kInt32 : DType::kFloat32)) {
    std::copy_n(bias.bytes(), bias.byte_size(), initial_.bytes());
  }
  if (!geometry.integer) return;
  if (binding.has(Linear::kDynamicScales))
    found_scales_ = element_count(binding.shape(Linear::kDynamicScales));
  // The kernels multiply the stored inputs, which are too great by the zero point.
  const auto sum =
      weights.values.dtype() == DType::kInt8 ? sum_weights<int8_t> : sum_weights<int16_t>;
  weight_sums_ = sum(weights, geometry.groups * geometry.outputs);
  uint32_t* initial = initial_.values<uint32_t>().data();
  subtract_multiple(initial, zero_point_, weight_sums_, initial);
}

void BiasAndEpilogue::shift(int64_t first, std::span<const uint32_t> amounts) {
  for (size_t i = 0; i < amounts.size(); ++i) initial_.values<uint32_t>()[first + i] += amounts[i];
}

BiasAndEpilogue::Start BiasAndEpilogue::start(const KernelContext& frame) const {
  if (float* to = scales_in(frame)) {
    const auto* scales = frame.input<float>(Linear::kDynamicScales);
    std::fill_n(to, initial_.size(), scales[0]);
    std::copy_n(scales, found_scales_, to);
  }
  const auto* zero_point = frame.input<uint8_t>(Linear::kInputZeroPoint);
  if (zero_point == nullptr) return {initial_.bytes(), zero_point_};
  subtract_multiple(initial_.values<uint32_t>().data(), *zero_point - zero_point_, weight_sums_,
                    reinterpret_cast<uint32_t*>(frame.shared_scratch));
  return {frame.shared_scratch, *zero_point};
}

}  // namespace octavo
