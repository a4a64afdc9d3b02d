#include "runtime/cpu/conv/weights.h"

#include <numeric>

#include "base/dtype.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

// Calls body(first, count, output, stride) for each contiguous row of the stored weights.
// Weight first + i belongs to the output channel output + i * stride.
template <class Body>
void for_each_stored_row(const LayerWeights& weights, int64_t size, int64_t outputs,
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
  for_each_stored_row(stored, wide.size(), std::ssize(zero_points),
                      [&](int64_t first, int64_t count, int64_t output, int64_t stride) {
                        for (int64_t i = 0; i < count; ++i) {
                          values[first + i] = static_cast<int16_t>(
                              values[first + i] - zero_points[output + i * stride]);
                        }
                      });
  const auto fits = [](int16_t value) { return value >= -128 && value <= 127; };
  return std::ranges::all_of(values, fits) ? cast(wide, DType::kInt8) : wide;
}

template <class T>
std::vector<uint32_t> sum_weights(const LayerWeights& weights, int64_t outputs) {
  std::vector<uint32_t> sums(outputs);
  for_each_stored_row(weights, weights.values.size(), outputs,
                      [&](int64_t first, int64_t count, int64_t output, int64_t stride) {
                        const T* __restrict values = &weights.values.values<T>()[first];
                        uint32_t* __restrict to = &sums[output];
                        if (stride == 0) {
                          *to += std::accumulate(values, values + count, uint32_t{0});
                        } else {
                          for (int64_t i = 0; i < count; ++i) to[i] += values[i];
                        }
                      });
  return sums;
}

}  // namespace

LayerWeights::LayerWeights(const PrepareContext& node, const ConvGeometry& geometry)
    : values(node.constant(engine::Linear::kWeights)),
      output_stride(values.rank() == 2 ? 1 : geometry.inputs * geometry.taps()),
      input_stride(values.rank() == 2 ? geometry.outputs : geometry.taps()) {
  if (!geometry.integer) return;
  const Ints zero_points = to_ints(node.constant(engine::Linear::kWeightZeroPoints));
  if (values.dtype() != DType::kInt8 ||
      std::ranges::count(zero_points, 0) != std::ssize(zero_points))
    values = without_zero_points(zero_points, *this);
}

kernels::GemmProblem LayerWeights::gemm_problem(const ConvGeometry& g) const {
  return {.input_type = g.integer ? kernels::Element::kUInt8 : kernels::Element::kFloat,
          .weight_type = element_of(values.dtype()),
          .columns = g.outputs,
          .channels = g.inputs,
          .taps = g.taps(),
          .adjacent_taps = g.groups == 1 && g.width.dilation == 1 ? g.width.kernel : 1,
          .groups = g.groups,
          .rows = g.pixels(),
          .constant_weights = matrix()};
}

std::vector<uint32_t> LayerWeights::sums(int64_t outputs) const {
  return (values.dtype() == DType::kInt8 ? sum_weights<int8_t> : sum_weights<int16_t>)(*this,
                                                                                       outputs);
}

int64_t LayerWeights::max_one_sided_norm() const {
  int64_t norm = 0;
  for (int64_t first = 0; first < values.size(); first += output_stride) {
    int64_t positive = 0;
    int64_t all = 0;
    for (const int8_t weight : values.values<int8_t>().subspan(first, output_stride)) {
      positive += std::max<int>(weight, 0);
      all += weight;
    }
    norm = std::max({norm, positive, positive - all});
  }
  return norm;
}

}  // namespace octavo
