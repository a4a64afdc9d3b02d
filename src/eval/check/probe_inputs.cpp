#include "eval/check/probe_inputs.h"

#include <algorithm>

#include "base/dtype.h"

namespace octavo {

std::vector<std::vector<Tensor>> probe_inputs(const std::vector<Tensor>& inputs) {
  if (std::ranges::count(inputs, DType::kFloat32, &Tensor::dtype) == 0) return {};
  std::vector<std::vector<Tensor>> probes;
  for (const auto& [gain, thirds] : {std::pair(0.F, 0), {-1.F, 0}, {1.F, 1}, {2.F, 2}}) {
    for (Tensor& input : probes.emplace_back(inputs)) {
      if (input.dtype() != DType::kFloat32) continue;
      Floats values = to_floats(input);
      std::ranges::rotate(values, values.begin() + std::ssize(values) * thirds / 3);
      for (float& value : values) value *= gain;
      input = Tensor::of(input.shape(), values);
    }
  }
  return probes;
}

}  // namespace octavo
