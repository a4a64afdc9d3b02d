// Fits one layer's integer weights to its float output, by rounding to nearest, GPTQ (gptq.h), or
// GPTQ with a ridge correction that undoes the error of the layer's inputs. Each is tried on a few
// output channels, and scored by the output's error on im2col rows kept for validation.
//
// It also trades noise for time. A greater int16 accumulation depth (kernels/gemm/headroom.h) makes
// a layer faster on AVX2, and its weights coarser, so each layer minimizes noise + lambda * time.
#pragma once

#include "quant/weights/im2col.h"
#include "quant/weights/linear_algebra.h"
#include "quant/weights/weights.h"

namespace octavo {

// Returns how many im2col rows to sample for reconstruct_weights().
int64_t im2col_rows_wanted(const WeightedLayer& layer);

// Returns each layer's Lagrange weight lambda, from the times on AVX2, whichever CPU quantizes.
// `shapes` are those of the layers' inputs, with channels last.
std::vector<double> lagrange_weights(const std::vector<WeightedLayer>& layers,
                                     const std::vector<Shape>& shapes);

// The variance that each rounding adds to a layer's output, in a common unit. All 0 if unknown.
struct RoundingErrors {
  double of_inputs = 0;
  double of_nearest_weights = 0;
  double of_gptq_weights = 0;  // Without the ridge correction. At most of_nearest_weights.
};

struct ReconstructedLayer {
  QuantizedWeights integers;  // The matrix is null unless the layer is INT8.
  WeightGrid grid;
  bool uses_gptq = false;
  float ridge_share = 0;  // How much of the ridge correction was applied.
  RoundingErrors errors;
  std::vector<double> im2col_means;  // Of its quantized input, in real units. Empty if unknown.
};

// Rounds by the method with the least validation error, with no bias correction. A ridge correction
// must remove 2% of that error. The layer gets a greater accumulation depth than `grid.int16_depth`
// if that adds at most this noise:
//   lagrange_weight * (the layer's noise on `grid`) * (the share of its time that is saved)
ReconstructedLayer reconstruct_weights(const FloatWeights& floats, const WeightGrid& grid,
                                       double lagrange_weight, float input_scale,
                                       const Im2colRows& im2col, const Algebra& algebra);

}  // namespace octavo
