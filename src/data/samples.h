// Calibration data as the quantizer sees it: the input tensors of each run, computed on demand. A
// run holds one sample, or a whole batch if the model works only at a fixed batch size.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "octavo/tensor.h"

namespace octavo {

// Both functions are called from several threads at once, and more than once for the same index.
struct Samples {
  int64_t count = 0;
  std::function<std::vector<Tensor>(int64_t index)> inputs;  // In the order of the graph's inputs.
  std::function<std::string(int64_t index)> name;            // For messages.
};

}  // namespace octavo
