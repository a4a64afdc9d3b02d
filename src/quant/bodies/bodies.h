// Quantizes the layers inside If, Loop and Scan. A body is quantized as a network of its own. Its
// samples are the inputs that it gets, in every iteration, while the float model runs.
#pragma once

#include "quant/network/quantized_graph.h"

namespace octavo {

// Replaces the bodies that the samples reach, and returns what became of the layers in all bodies.
// The scheme, the target and the layers' choices apply inside too, but ranges are chosen anew.
std::vector<LayerDecision> quantize_bodies(Graph& graph, const quant::Choices& choices,
                                           const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo
