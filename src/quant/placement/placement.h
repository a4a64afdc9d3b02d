// Where the activations' quantizers go. It follows from the graph's structure and from the layers'
// precisions, never from names.
#pragma once

#include <map>
#include <vector>

#include "quant/recipe/choices.h"
#include "quant/weighted_layer.h"

namespace octavo {

struct QuantizationPoint {
  size_t group = 0;  // Sites of one group share a range, so nothing is rounded twice between them.

  // Whether other nodes read the quantized value too, or only the integer layers.
  bool for_all = false;

  // Whether even float layers and the graph's outputs do, because the target cannot make the value
  // in float.
  bool exclusive = false;

  // Whether it stands for the input too of the Relu or Clip that makes the value.
  bool covers_clip = false;

  bool observed = false;  // Whether its values count towards the group's range.
};

struct Placement {
  std::map<ValueId, QuantizationPoint> points;
  size_t groups = 0;
  quant::Target target = quant::Target::kOctavo;
  std::vector<quant::LayerChoice> layers;  // For each layer. All but INT8 ones have a reason.
};

// Every integer layer's input gets a quantizer, and so does whatever only flows into such inputs
// through operators that select elements. Nothing else does: what follows a layer, up to the next
// one, fuses into it or runs in float. That leaves detectors' heads, attention masks and the
// residual streams of transformers at full precision. Only a convolution's input is 8-bit for its
// other readers too, which is what keeps a convolutional network's shortcuts small.
//
// Other targets get more quantizers in the convolutional parts, where their kernels need them. For
// one target, no choice for a layer adds a site.
Placement place_quantizers(const Graph& graph, const std::vector<WeightedLayer>& layers,
                           const quant::Choices& choices = {});

// For each group, the union of its sites' ranges, or of the pinned ones if there are any. It has 16
// bits if one of them has, or if a 16-bit layer reads it. Throws if none has a range.
std::vector<quant::TensorChoice> group_choices(const Graph& graph,
                                               const std::vector<WeightedLayer>& layers,
                                               const Placement& placement,
                                               const quant::Choices& choices);

inline bool is_integer(quant::Precision precision) {
  return precision == quant::Precision::kInt8 || precision == quant::Precision::kInt16;
}

}  // namespace octavo
