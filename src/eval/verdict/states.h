// Finds the states of a streaming model: inputs that are fed an output of the previous time step.
#pragma once

#include <string>
#include <vector>

#include "octavo/tensor.h"
#include "octavo/tensor_info.h"

namespace octavo {

// The indices of a state's input, and of the output that gives its next value.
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

// Pairs each state input with its output. The two must be floats of one type and shape, with
// related names such as "cache0" and "next0", and the input must pass is_state_name(). Both tests
// of names are waived for input i if `always_zero[i]`, which says that it is zero in the samples.
// Ambiguous pairs are left out. The result is empty if every input would be a state, since one must
// carry new data.
std::vector<StatePair> pair_states(const RunTensors& run, const std::vector<bool>& always_zero);

// Whether the tensor is a non-empty float tensor of zeros.
bool is_all_zero(const Tensor& tensor);

// Whether the name has a word such as "state" or "cache".
bool is_state_name(const std::string& name);

}  // namespace octavo
