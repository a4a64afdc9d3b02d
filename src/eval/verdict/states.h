// The states of a streaming model: inputs that take what an output gave on the step before.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "octavo/tensor.h"
#include "octavo/tensor_info.h"

namespace octavo {

struct StatePair {
  size_t input = 0;
  size_t output = 0;
};

// The inputs and outputs of one run.
struct RunTensors {
  const std::vector<TensorInfo>& input_infos;
  const std::vector<TensorInfo>& output_infos;
  const std::vector<Tensor>& inputs;
  const std::vector<Tensor>& outputs;
};

// A state and its output are floats of one shape. Their names must also tell that they belong
// together, as "cache0" and "next0" or "h" and "hn" do, unless the input is `always_zero` and no
// other pair has that shape. Any other input must be called a state or a cache as well.
std::vector<StatePair> pair_states(const RunTensors& run, const std::vector<bool>& always_zero);

// Whether it is a float tensor with elements, all of them zero.
bool is_all_zero(const Tensor& tensor);

// Whether the name has a word such as "state" or "cache".
bool is_state_name(const std::string& name);

}  // namespace octavo
