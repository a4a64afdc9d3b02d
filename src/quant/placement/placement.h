// Decides which activations are quantized. That follows from the graph's structure, the layers'
// precisions and the target's profile, never from names.
#pragma once

#include "ir/quant_spec.h"
#include "quant/network/weighted_layer.h"

namespace octavo {

// An activation that gets a QuantizeLinear and a DequantizeLinear.
struct QuantizationPoint {
  size_t group = 0;  // The points of a group share a range, so nothing is rounded twice among them.

  // Whether nodes that are not layers read the quantized value too, as the integer layers do.
  bool for_all = false;
  // Whether even float layers and the graph's outputs read it: the target has no float form of it.
  bool exclusive = false;
  // Whether a Relu or Clip produces the value, and this range serves for that node's input too.
  bool covers_clip = false;
  bool observed = false;  // Whether its values count towards the group's range.
};

struct Placement {
  std::map<ValueId, QuantizationPoint> points;
  size_t groups = 0;  // How many there are.
  quant::Target target{};
  std::vector<quant::LayerChoice> layers;  // For each layer. All but INT8 ones have a reason.
};

// Every integer layer's input gets a quantizer, and so does whatever only flows into such inputs
// through operators that select elements, such as Reshape or MaxPool. For the default target,
// nothing else does: what follows a layer, up to the next one, fuses into it or runs in float. That
// leaves detectors' heads, attention masks and the residual streams of transformers at full
// precision. A convolution's input, unless it is a graph input, is quantized for readers that are
// not layers too, so that a residual shortcut is held in 8 bits.
//
// A target's profile may ask for more points between convolutions. Taking a layer out of INT8 never
// adds a point, so one calibration serves every choice of precisions.
Placement place_quantizers(const Graph& graph, const std::vector<WeightedLayer>& layers,
                           const quant::Choices& choices = {});

// Returns each group's range: the union of its points' ranges, or of the pinned ones if any,
// without what its readers cannot tell apart (saturation.h). The group has 16 bits if any of its
// points has, or if an int16 layer reads it. Throws if a group has no range.
std::vector<quant::TensorChoice> group_choices(const Graph& graph,
                                               const std::vector<WeightedLayer>& layers,
                                               const Placement& placement,
                                               const quant::Choices& choices);

// A float network with the position and the parameters of every activation's quantizer.
struct PlacedNetwork {
  const Graph& graph;
  const std::vector<WeightedLayer>& layers;
  Placement placement;
  std::vector<Quantizer> quantizers;  // For each group.

  const Quantizer& quantizer_at(ValueId id) const {
    return quantizers[placement.points.at(id).group];
  }
};
PlacedNetwork place_network(const Graph& graph, const std::vector<WeightedLayer>& layers,
                            const quant::Choices& choices);

// Sets each layer whose input was always zero to float, because any range for it would be a guess.
void keep_dead_layers_in_float(const Graph& graph, const std::vector<WeightedLayer>& layers,
                               quant::Choices& choices);

inline bool is_integer(quant::Precision precision) {
  return precision == quant::Precision::kInt8 || precision == quant::Precision::kInt16;
}

}  // namespace octavo
