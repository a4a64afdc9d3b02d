// Layer-wise reconstruction. The float and the quantized network run side by side, and each INT8
// layer in turn gets integer weights Q that keep |X W - X' Q|^2 small, where W is its float
// weights, X its float input and X' its input in the network as quantized so far
// (weights/reconstruct_weights.h). A transposed convolution, or a layer whose input covariance does
// not fit in memory, is only rounded to nearest. Bias correction (Nagel et al. 2019) then restores
// each channel's mean, before the activation and after a Relu or Clip. A sixth of the samples
// validates the fit, and a correction is made only if it helps there. The code calls them "held
// out", but they are not the samples that give the verdict.
#pragma once

#include "quant/placement/placement.h"
#include "quant/reconstruction/reconstruction_set.h"
#include "quant/weights/reconstruct_weights.h"

namespace octavo {

// Returns an entry for each layer, which is empty unless the layer is INT8. Writes into `choices`
// each INT8 layer's accumulation depth: how many pairs of products a kernel may add up in int16.
std::vector<ReconstructedLayer> reconstruct_layers(const PlacedNetwork& network,
                                                   quant::Choices& choices, ReconstructionSet set,
                                                   const QuantizerOptions& options,
                                                   ThreadPool& pool);

// Returns the input scale for an INT8 layer's bias. For a 16-bit input, it is the scale that the
// same range would have in 8 bits.
float scale_in_8_bits(const Quantizer& quantizer);

}  // namespace octavo
