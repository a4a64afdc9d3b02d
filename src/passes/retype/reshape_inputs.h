// Changes the input shapes or the batch size of a graph that has already been imported.
#pragma once

#include <map>
#include <string>

#include "ir/graph.h"

namespace octavo {

// Gives the named inputs new dimensions, and infers all types again. Exporters often write a fixed
// batch size into Reshape shapes, Resize sizes and constants in a Concat; these are adapted to the
// new one. Throws, and leaves the graph as it was, if there is no such input, its rank would
// change, a node cannot take the new shapes, or adapting a Reshape loses an output's batch axis.
void reshape_inputs(Graph& graph, const std::map<std::string, Dims>& dims_by_input);

// Calls reshape_inputs() to change the first dimension of every input that has one.
void set_batch(Graph& graph, Dim batch);

}  // namespace octavo
