// Giving a finished graph inputs of other sizes.
#pragma once

#include <map>
#include <string>

#include "ir/graph.h"

namespace octavo {

// Gives the named inputs new dimensions, numbers or symbols, and infers all types anew. Where the
// first dimension changes from a number, constant Reshape targets and Resize sizes that merely
// repeat that number follow it. Throws, leaving the graph as it was, if there is no such input or
// a node cannot take its new inputs.
void reshape_inputs(Graph& graph, const std::map<std::string, Dims>& dims_by_input);

// The same, for the first dimension of every input that has one.
void set_batch(Graph& graph, Dim batch);

}  // namespace octavo
