#pragma once

#include "ir/graph.h"

namespace octavo {

// Makes a graph that has float16 or bfloat16 tensors compute in float32, its bodies too. The ports
// keep their types, through a Cast each. A graph without such tensors is left as it is.
void widen_floats(Graph& graph);

}  // namespace octavo
