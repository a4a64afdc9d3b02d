// Recognizes the elementwise functions that the kernels implement.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "kernels/kernels.h"

namespace octavo {

// The function that a float32 node applies to its first input. Relu is a kClip, and so is a Clip if
// its bounds are constant.
std::optional<kernels::Activation> unary_function(const Graph& graph, const Node& node);

// The function of a node with two inputs. Both return nullopt if no microkernel implements it.
std::optional<kernels::Binary> binary_function(const Node& node);

}  // namespace octavo
