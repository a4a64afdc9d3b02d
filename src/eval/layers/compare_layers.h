// Layer-by-layer error analysis. A layer's own error is measured on the reference's inputs to it,
// and its accumulated error as the whole model runs.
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

// Runs both optimized graphs on the engine, each on its own form of the same samples. If they are
// the same object, the reference runs on the interpreter instead. Empty if no layers can be paired.
std::vector<LayerCheck> compare_layers(const Graph& model, const Graph& reference,
                                       const Samples& model_inputs, const Samples& reference_inputs,
                                       const LayerCompareOptions& options);

// Returns at most `count` indices: the first layer that diverges, then others by their own error.
Ints worst_layers(const std::vector<LayerCheck>& layers, size_t count);

}  // namespace octavo
