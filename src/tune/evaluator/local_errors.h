// The error of each layer when it alone is quantized, for all layers in one run.
#pragma once

#include <span>
#include <vector>

#include "tune/evaluator/evaluator.h"
#include "tune/search/search_space.h"

namespace octavo::tuning {

// The float network, with each variant's version of each layer beside the original and on the same
// input. Its outputs are for read_local_errors().
Graph side_by_side(const Graph& float_graph, const SearchSpace& space,
                   std::span<const Graph> variants);

// For each variant, each layer's error in one run.
std::vector<std::vector<LocalError>> read_local_errors(const std::vector<Tensor>& outputs,
                                                       size_t layers);

}  // namespace octavo::tuning
