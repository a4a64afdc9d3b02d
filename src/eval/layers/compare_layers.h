// Where the error of a network arises, and how it grows.
#pragma once

#include <vector>

#include "data/samples.h"
#include "eval/check/closeness.h"
#include "ir/graph.h"
#include "kernels/isa.h"
#include "octavo/comparison.h"
#include "octavo/progress.h"

namespace octavo {

struct LayerCompareOptions {
  Isa isa = best_isa();
  int threads = 1;
  Observer observer;
  double limit = default_limits(true).at("layer_error");  // Of a layer's own error, in percent.
};

// Runs both graphs, which optimize() has seen, on the engine; each on its own form of the same
// samples. If they are one and the same object, the reference runs on the interpreter instead.
// Empty if they have no names in common.
std::vector<LayerCheck> compare_layers(const Graph& model, const Graph& reference,
                                       const Samples& model_inputs, const Samples& reference_inputs,
                                       const LayerCompareOptions& options);

// At most `count` layers: the first that diverges, and then by their own error.
Ints worst_layers(const std::vector<LayerCheck>& layers, size_t count);

}  // namespace octavo
