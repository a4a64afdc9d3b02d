// Collects the statistics from which activations' ranges are chosen, in one pass over the samples.
#pragma once

#include "quant/calibration/probe.h"
#include "quant/calibration/statistics.h"
#include "quant/network/quantized_graph.h"

namespace octavo::quant {

// Returns the names of the tensors that the target may quantize, in groups that share a range.
std::vector<Strings> point_groups(const Graph& graph, Target target);

// Runs the float graph on the samples, and returns the statistics of those tensors. `onlooker` lets
// another stage observe tensors in the same pass. The graph must come from with_unique_names().
// Throws if all samples are all zeros. It also throws, naming the sample, if an input or an
// observed tensor is not finite.
Statistics gather_statistics(const Graph& graph, Target target, const Samples& samples,
                             const QuantizerOptions& options, const Onlooker& onlooker = {});

}  // namespace octavo::quant
