// Decides for remove_transposes() which nodes the transposes move through. It minimizes the number
// of bytes that are transposed over the whole graph at once, as a minimum cut.
#pragma once

#include <map>

#include "ir/graph.h"

namespace octavo::passes {

// Returns the `perm` for permute_node() of each chosen node, by the id of the node's first output.
std::map<ValueId, Ints> plan_layouts(const Graph& graph);

}  // namespace octavo::passes
