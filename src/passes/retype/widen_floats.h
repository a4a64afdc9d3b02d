// Converts a 16-bit float model to float32, which is the only float type that the engine runs.
#pragma once

#include "ir/graph.h"

namespace octavo {

// Makes all float16 and bfloat16 tensors float32, in the bodies of If, Loop and Scan too. The
// graph's inputs and outputs keep their types, through a Cast each.
void widen_floats(Graph& graph);

}  // namespace octavo
