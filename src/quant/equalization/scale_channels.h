// Scaling the channels of inner values, without changing what a network computes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "quant/equalization/channel_classes.h"

namespace octavo {

// A Mul of its own, for the input of some layers whose channels belong to no class.
struct ExtraGains {
  std::vector<const WeightedLayer*> readers;
  Floats gains;
  std::string name;  // Of the product.
};

// A class that is not in `gains` keeps its size. `layers` and `classes` are not valid afterwards.
void scale_channels(Graph& graph, const std::vector<WeightedLayer>& layers,
                    const ChannelClasses& classes, const std::map<int64_t, float>& gains,
                    const std::vector<ExtraGains>& extras);

}  // namespace octavo
