// Choices and recipes refer to nodes and tensors by name. This gives each a name of its own, and
// finds those that a user names with a pattern.
#pragma once

#include <set>

#include "ir/graph.h"

namespace octavo::quant {

// Returns the graph with 16-bit floats widened, nothing unused, and a unique name for every node
// and every value that is not a constant. Where a name is shared, a layer with weights or a graph
// input or output keeps it. Each body of an If, Loop or Scan has its own names.
Graph with_unique_names(const Graph& graph);

// In a pattern, * stands for any text, ? for any one byte, and every other character for itself.
bool matches(std::string_view pattern, std::string_view text);

// Returns the names of the layers that can be quantized, then those of other layers with weights
// and of embedding lookups. Those in the bodies of If, Loop and Scan follow.
Strings weighted_layer_names(const Graph& graph);

// These return the nodes of `graph` that match by name or by type, or into which such a node was
// fused. `source` is the graph before it was optimized, whose nodes are matched too. The Add of a
// layer's bias stands for the layer. A pattern that is a node's exact name matches only that name.
// Types ignore case, and Gemm or InnerProduct means MatMul. Both throw if nothing matches.
std::set<std::string> nodes_named(const Graph& graph, const Graph& source,
                                  const std::string& pattern);
std::set<std::string> nodes_of_type(const Graph& graph, const Graph& source,
                                    const std::string& pattern);

}  // namespace octavo::quant
