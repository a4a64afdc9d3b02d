// Measures the LocalError of every layer in one run of a combined graph: the error of its quantized
// output when its input is the float network's. A variant is a quantized form of the float graph.
#pragma once

#include <span>
#include <vector>

#include "tune/evaluator/evaluator.h"

namespace octavo::tuning {

// Returns the float network with each variant's version of each layer added beside the original, on
// the same input. Pass the outputs of a run to read_local_errors().
Graph side_by_side(const Graph& float_graph, const SearchSpace& space,
                   std::span<const Graph> variants);

// Returns the errors [variant][layer] of one run. `layers` is the size of `space.layers`.
std::vector<std::vector<LocalError>> read_local_errors(const std::vector<Tensor>& outputs,
                                                       size_t layers);

}  // namespace octavo::tuning
