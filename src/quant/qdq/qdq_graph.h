// Builds the QDQ graph: the network with explicit QuantizeLinear and DequantizeLinear nodes. It is
// the one form that the interpreter, the exporter and the compiler all read.
#pragma once

#include "quant/placement/placement.h"
#include "quant/weights/weights.h"

namespace octavo {

struct QdqGraph {
  Graph graph;
  ValueIds copies;  // By value index in the float graph: its copy, before any quantizer.

  // These have an entry for each layer, which is null unless the layer is INT8.
  ValueIds layer_inputs;  // Its integer input.
  ValueIds weights;       // Its integer weights.
  ValueIds biases;        // Its int32 bias. It is null too if the target wants a float bias.
};

// `integers` has an entry for each layer, which is read only if the layer is INT8. The weights of
// int16 and fp16 layers are rounded to nearest here.
QdqGraph build_qdq_graph(const PlacedNetwork& network,
                         const std::vector<QuantizedWeights>& integers);

}  // namespace octavo
