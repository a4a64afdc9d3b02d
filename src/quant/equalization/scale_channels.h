// Rewrites a graph to apply equalization scales (equalize.h), without changing what it computes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "quant/equalization/channel_classes.h"

namespace octavo {

// Scales that cannot be folded into a producer, and so take a Mul before the layers that read them.
struct ScalingMul {
  std::vector<const WeightedLayer*> readers;
  Floats scales;
  std::string name;  // Of the Mul and its output.
};

// `scales` is keyed by class, a set of channels that must share a scale (channel_classes.h). Other
// classes keep a scale of 1. Invalidates `layers` and `classes`.
void scale_channels(Graph& graph, const std::vector<WeightedLayer>& layers,
                    const ChannelClasses& classes, const std::map<int64_t, float>& scales,
                    const std::vector<ScalingMul>& muls);

}  // namespace octavo
