// Counts the multiplications that no quantizer reaches, so that the INT8 share covers them too.
#pragma once

#include <vector>

#include "quant/weighted_layer.h"

namespace octavo {

// The layers that stay as they are, as LayerSurvey::others lists them, and then the products of two
// activations, such as attention's. Where the graph leaves their shapes open, they follow from
// those of the first sample.
std::vector<LayerDecision> count_float_products(const Graph& graph, const LayerSurvey& survey,
                                                const Samples& samples);

}  // namespace octavo
