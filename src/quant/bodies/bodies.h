// Quantizes the layers inside If, Loop and Scan. A body is quantized as a network of its own. Its
// samples are up to 128 MiB of the inputs that it gets, in any iteration, as the float model runs.
#pragma once

#include "quant/network/quantized_graph.h"

namespace octavo {

// Replaces the bodies, and returns what became of their layers. One that needs ranges stays in
// float if no sample reaches it, or if it cannot be calibrated. The scheme, the target and the
// layers' choices apply inside too, but ranges are chosen anew.
std::vector<LayerDecision> quantize_bodies(Graph& graph, const quant::Choices& choices,
                                           const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo
