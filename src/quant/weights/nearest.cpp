#include "quant/weights/nearest.h"

#include <algorithm>
#include <cmath>

namespace octavo {
namespace {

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

Rounded round_rows(const Tensor& real, int64_t rows, DType dtype, float max_level) {
  Tensor integers(dtype, real.shape());
  const auto fill = [&](auto levels) {
    return round_into(real.values<float>(), real.size() / rows, max_level, levels);
  };
  Floats scales = dtype == DType::kInt8    ? fill(integers.values<int8_t>())
                  : dtype == DType::kInt16 ? fill(integers.values<int16_t>())
                                           : fill(integers.values<int32_t>());
  return {std::move(integers), std::move(scales)};
}

}  // namespace octavo
