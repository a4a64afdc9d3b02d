#include "data/feed/stored_values.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"

namespace octavo {

bool holds_all(DType dtype, const std::vector<double>& values) {
  if (is_float(dtype)) return true;
  const double lowest = dtype == DType::kBool ? 0 : static_cast<double>(lowest_of(dtype));
  const double highest = dtype == DType::kBool ? 1 : static_cast<double>(highest_of(dtype));
  return std::ranges::all_of(values, [&](double value) {
    return value >= lowest && value <= highest && value == std::floor(value);
  });
}

void quantize_for(const FeedTarget& target, std::vector<double>& values) {
  const auto lowest = static_cast<double>(lowest_of(target.dtype));
  const auto highest = static_cast<double>(highest_of(target.dtype));
  for (double& value : values) {
    if (std::isnan(value)) fail("a value is NaN, which {} cannot hold", name_of(target.dtype));
    const double steps = std::nearbyint(static_cast<float>(value) / target.step);
    value = std::clamp(steps + target.zero_point, lowest, highest);
  }
}

Tensor values_in(const Tensor& bytes, DType dtype) {
  if (bytes.byte_size() % size_of(dtype) != 0) {
    fail("{} bytes are not a whole number of {} values", bytes.byte_size(), name_of(dtype));
  }
  const auto count = static_cast<int64_t>(bytes.byte_size() / size_of(dtype));
  const DType stored = dtype == DType::kBool ? DType::kUInt8 : dtype;
  return cast(Tensor::from_bytes(stored, {count}, {bytes.bytes(), bytes.byte_size()}), dtype);
}

}  // namespace octavo
