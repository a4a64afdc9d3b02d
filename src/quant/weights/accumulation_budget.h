// How much noise each layer may add for the time that a longer span of headroom saves.
#pragma once

#include <vector>

#include "quant/weighted_layer.h"

namespace octavo {

// For each layer, the `worth` that fit_weights() takes. `shapes` are those of the layers' inputs,
// with channels last.
std::vector<double> lagrange_weights(const std::vector<WeightedLayer>& layers,
                                     const std::vector<Shape>& shapes);

}  // namespace octavo
