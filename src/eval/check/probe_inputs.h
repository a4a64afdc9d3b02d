// Other inputs that are made from one, to learn how far a model's outputs vary at all.
#pragma once

#include <vector>

#include "octavo/tensor.h"

namespace octavo {

// Four sets, in which each float32 tensor is zeroed, negated, or rotated and scaled. They are meant
// to be unlike the given ones, and need not be realistic. None if there is no such tensor.
std::vector<std::vector<Tensor>> probe_inputs(const std::vector<Tensor>& inputs);

}  // namespace octavo
