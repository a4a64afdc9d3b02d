// Choices and recipes refer to nodes and tensors by name, so each needs a name of its own.
#pragma once

#include "ir/graph.h"

namespace octavo::quant {

// Returns the graph in float32, with nothing unused, and with a unique name for every node and for
// every value that is not a constant. Where a name is shared, a layer with weights or a port keeps
// it. Names need only be unique within each body.
Graph with_unique_names(const Graph& graph);

}  // namespace octavo::quant
