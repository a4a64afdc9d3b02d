#pragma once

#include <map>

#include "ir/graph.h"

namespace octavo::passes {

// Chooses the nodes that should work on permuted tensors so that the fewest bytes are transposed.
// Gives, by first output, the `perm` for permute_node().
std::map<ValueId, Ints> plan_layouts(const Graph& graph);

}  // namespace octavo::passes
