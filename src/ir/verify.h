// Consistency checks of a graph, and of the tensors that are given to it.
#pragma once

#include <span>

#include "ir/graph.h"

namespace octavo {

// Throws an internal Error unless every value is defined once and before its uses, the use counts
// and producers are right, and every type agrees with inference. Bodies are checked too.
void verify(const Graph& graph);

// Throws unless `tensors` fit the graph's inputs in number, type and shape, with one size for each
// symbol.
void check_inputs(const Graph& graph, std::span<const Tensor> tensors);

}  // namespace octavo
