// Fitting each layer, in order, to the activations of the quantized network as fitted so far.
#pragma once

#include <vector>

#include "compile/quantizers.h"
#include "quant/placement/placement.h"
#include "quant/reconstruction/reconstruction_set.h"
#include "quant/weights/fit_weights.h"
#include "quant/weights/weights.h"

namespace octavo {

struct ReconstructedLayer {
  QuantizedWeights integers;  // With no matrix unless the layer is INT8.
  WeightGrid grid;
  std::vector<double> im2col_means;  // Of its quantized input, in real units. Empty if unknown.
  RoundingErrors errors;
};

struct ReconstructionRequest {
  const Graph& graph;
  const std::vector<WeightedLayer>& layers;
  const Placement& placement;
  std::vector<Quantizer> quantizers;  // For each group of sites.
  std::vector<WeightGrid> grids;      // For each layer.
  std::vector<double> worths;         // Likewise, as fit_weights() takes them.
};

// One for each layer. A sixth of the samples is held out to judge each correction.
std::vector<ReconstructedLayer> reconstruct_layers(const ReconstructionRequest& request,
                                                   ReconstructionSet set,
                                                   const QuantizerOptions& options,
                                                   ThreadPool& pool);

// The scale by which an INT8 layer's bias is counted. For a 16-bit input, it is the 8-bit one.
float byte_scale(const Quantizer& quantizer);

}  // namespace octavo
