#include "formats/common/ops/fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"

namespace octavo {

Tensor fourier_basis(int64_t samples, int64_t length, FilledBytes& filled) {
  if (length < 1) fail("the length of its transform is {}", length);
  limits::kTransformLength.check(std::max(samples, length), "its transform");
  const int64_t bins = length / 2 + 1;
  filled.add(DType::kFloat32, {samples, 2 * bins});

  Floats roots;
  for (int64_t i = 0; i < length; ++i) {
    const double angle =
        -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
    roots.push_back(static_cast<float>(std::cos(angle)));
    roots.push_back(static_cast<float>(std::sin(angle)));
  }
  Tensor basis(DType::kFloat32, {samples, 2 * bins});
  const std::span<float> values = basis.values<float>();
  for (int64_t n = 0; n < std::min(samples, length); ++n) {
    for (int64_t k = 0; k < bins; ++k) {
      std::copy_n(&roots[2 * (k * n % length)], 2, &values[2 * (n * bins + k)]);
    }
  }
  return basis;
}

}  // namespace octavo
