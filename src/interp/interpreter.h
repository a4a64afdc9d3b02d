// The reference interpreter, against which the engine is checked. It runs a graph node by node on
// the operators' reference code. It shares no arithmetic with the kernels.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace octavo {

// Inputs and outputs are in the order of the graph's ports.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs);

}  // namespace octavo
