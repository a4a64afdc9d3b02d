// Trades noise for time. A greater int16 accumulation depth (kernels/gemm/headroom.h) makes a layer
// faster on AVX2, and its weights coarser. Each layer minimizes noise + lambda * time, and this
// file gives its Lagrange weight lambda. The times are those of AVX2, whichever CPU quantizes.
#pragma once

#include <vector>

#include "quant/network/weighted_layer.h"

namespace octavo {

// Returns the `lagrange_weight` of fit_weights() for each layer. `shapes` are those of the layers'
// inputs, with channels last.
std::vector<double> lagrange_weights(const std::vector<WeightedLayer>& layers,
                                     const std::vector<Shape>& shapes);

}  // namespace octavo
