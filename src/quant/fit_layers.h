// Fitting each layer, in order, to the activations of the quantized network as fitted so far.
#pragma once

#include <vector>

#include "compile/quantizers.h"
#include "quant/fit_weights.h"
#include "quant/fitting_set.h"
#include "quant/placement.h"
#include "quant/weights.h"

namespace octavo {

struct LayerFit {
  IntegerLayer integers;  // With no matrix unless the layer is INT8.
  WeightGrid grid;
  std::vector<double> patch_means;  // Of its quantized input, in real units. Empty if unknown.
  RoundingErrors errors;
};

struct FitRequest {
  const Graph& graph;
  const std::vector<WeightedLayer>& layers;
  const Placement& placement;
  std::vector<Quantizer> quantizers;  // For each group of sites.
  std::vector<WeightGrid> grids;      // For each layer.
  std::vector<double> worths;         // Likewise, as fit_weights() takes them.
};

// One for each layer. A sixth of the samples is held out to judge each correction.
std::vector<LayerFit> fit_layers(const FitRequest& request, FittingSet set,
                                 const QuantizerOptions& options, ThreadPool& pool);

// The scale by which an INT8 layer's bias is counted. For a 16-bit input, it is the 8-bit one.
float byte_scale(const Quantizer& quantizer);

}  // namespace octavo
