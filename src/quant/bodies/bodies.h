// Quantizes the layers inside If, Loop and Scan. A body is quantized as a network of its own. Its
// samples are the inputs that it gets each time that the float model runs it, up to 128 MiB.
#pragma once

#include "quant/network/quantized_graph.h"

namespace octavo {

// Replaces the bodies, and returns the precision that each of their layers got. A body with integer
// layers stays in float if no sample reaches it, or if it cannot be calibrated. The scheme, the
// target and the layers' choices apply inside too, but ranges are always chosen by
// RangeMethod::kAuto.
std::vector<LayerDecision> quantize_bodies(Graph& graph, const quant::Choices& choices,
                                           const Samples& samples, const QuantizerOptions& options);

}  // namespace octavo
