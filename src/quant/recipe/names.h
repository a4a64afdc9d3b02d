#pragma once

#include "ir/graph.h"

namespace octavo::quant {

// The graph in the form that choices refer to: computing in float32, with nothing unused, and with
// a name of its own for every node and for every value that is not a constant. Where a name is
// shared, a layer with weights or a port keeps it. Each body is named by itself.
Graph with_unique_names(const Graph& graph);

}  // namespace octavo::quant
