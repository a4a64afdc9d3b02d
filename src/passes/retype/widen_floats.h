// Converts a 16-bit float model to float32, the only float type for which the engine has kernels.
#pragma once

#include "ir/graph.h"

namespace octavo {

// Makes all float16 and bfloat16 tensors float32, in the bodies of If, Loop and Scan too. The
// inputs and outputs of the graph, and of a BitCast, keep their types, through a Cast each.
void widen_floats(Graph& graph);

}  // namespace octavo
