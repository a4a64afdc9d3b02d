// The quantized network as a graph with explicit QuantizeLinear and DequantizeLinear nodes: the one
// form that the interpreter, the exporter and the compiler all read.
#pragma once

#include <vector>

#include "compile/quantizers.h"
#include "quant/placement/placement.h"
#include "quant/weights/weights.h"

namespace octavo {

struct QdqGraph {
  Graph graph;
  ValueIds copies;  // Of the source's values, before any quantizer.
  ValueIds
      layer_inputs;  // For each layer, its integer input. These three are for INT8 layers only.
  ValueIds weights;  // Its int8 constant.
  ValueIds biases;   // Its int32 constant, unless the target wants a float one.
};

// `quantizers` has one for each group of sites, of 8 or 16 bits, and `integers` one for each layer,
// which is read only if the layer is INT8. Other layers' weights are rounded to nearest here.
QdqGraph build_qdq_graph(const Graph& source, const std::vector<WeightedLayer>& layers,
                         const Placement& placement, const std::vector<Quantizer>& quantizers,
                         const std::vector<QuantizedWeights>& integers);

}  // namespace octavo
