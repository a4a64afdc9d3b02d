// What metrics share in reading an Outcome.
#pragma once

#include <vector>

#include "base/error.h"
#include "octavo/tensor.h"

namespace octavo {

inline const Tensor& chosen_output(const std::vector<Tensor>& outputs, int index) {
  if (index < 0 || index >= std::ssize(outputs)) {
    fail("output {} is to be scored, but the model has {} output(s)", index, outputs.size());
  }
  return outputs[index];
}

}  // namespace octavo
