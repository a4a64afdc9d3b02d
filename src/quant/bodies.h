// Layers inside If, Loop and Scan. A body is quantized as a network of its own, whose samples are
// the inputs of its runs, every iteration among them, while the float model runs.
#pragma once

#include <vector>

#include "quant/quantize_graph.h"
#include "quant/recipe/choices.h"

namespace octavo {

// Replaces the bodies that the samples reach, and returns what became of the layers in all. The
// scheme, the target and the layers' choices hold inside too; ranges are chosen anew.
std::vector<LayerDecision> quantize_bodies(Graph& graph, const quant::Choices& choices,
                                           const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo
