// Describes, for the report, the parts of a quantized network that stay in float around its layers.
#pragma once

#include "quant/network/weighted_layer.h"

namespace octavo {

// Returns a sentence for each of these that the graph has: residual streams, attention, a head (the
// operators after the last layers), Concat nodes in that head, and 16-bit tensors. A head of one or
// two operators is described only if it has a Concat. A graph without quantizers gets no sentences.
Strings describe_float_regions(const Graph& quantized);

// Counts the multiplications that the quantizer leaves as they are, so that the report's share of
// INT8 arithmetic is of the whole network: first LayerSurvey::others, then the products of two
// activations, such as attention's. Shapes that the graph leaves open follow from the first sample.
std::vector<LayerDecision> count_float_products(const Graph& graph, const LayerSurvey& survey,
                                                const Samples& samples);

}  // namespace octavo
