#pragma once

#include "quant/calibration/statistics.h"
#include "quant/quantize_graph.h"
#include "quant/recipe/choices.h"

namespace octavo::quant {

// The names of the tensors that the target may quantize, by the ranges that they share.
std::vector<Strings> point_groups(const Graph& graph, Target target);

// One streaming pass of a graph from with_unique_names() over the samples. It covers
// those tensors. Throws, naming the sample, if one of them or an input is not
// finite, and if all inputs are zero.
Statistics gather_statistics(const Graph& graph, Target target, const Samples& samples,
                             const QuantizerOptions& options);

}  // namespace octavo::quant
