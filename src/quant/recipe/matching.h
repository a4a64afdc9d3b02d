// Finding the layers and tensors that a user names.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace octavo::quant {

// * stands for any text and ? for any one byte. All else stands for itself.
bool matches(std::string_view pattern, std::string_view text);

// The names of the nodes that have weights, in the graph's order, those in bodies included.
Strings weighted_layer_names(const Graph& graph);

// The nodes of `graph` that do the work of a node with a matching name, or of a matching type.
// `source` is the graph before it was optimized, whose types count too. A layer's bias stands for
// the layer. Both throw if nothing matches.
std::set<std::string> nodes_named(const Graph& graph, const Graph& source,
                                  const std::string& pattern);
std::set<std::string> nodes_of_type(const Graph& graph, const Graph& source,
                                    const std::string& pattern);

}  // namespace octavo::quant
