// Chooses how to round one layer's weights: to nearest, by GPTQ (gptq.h), or by GPTQ with a
// least-squares refit that undoes the error of the layer's inputs. Each is tried on a few output
// channels, and scored by the output's error on held-out im2col rows.
#pragma once

#include "kernels/gemm/headroom.h"
#include "quant/weights/im2col.h"
#include "quant/weights/linear_algebra.h"
#include "quant/weights/weights.h"

namespace octavo {

// Returns how many im2col rows to sample for fit_weights().
int64_t im2col_rows_wanted(const WeightedLayer& layer);

// The variance that each rounding adds to a layer's output, in a common unit. All 0 if unknown.
struct RoundingErrors {
  double of_inputs = 0;
  double of_nearest_weights = 0;
  double of_fitted_weights = 0;  // Without the refit.
};

struct FittedWeights {
  QuantizedWeights integers;  // With the float bias.
  WeightGrid grid;
  bool compensated = false;  // Whether GPTQ was used.
  float refit = 0;           // The share of the refit that was applied.
  RoundingErrors errors;
};

// Rounds in the way that errs least. It takes a greater accumulation depth than that of `grid` if
// the added noise is at most lagrange_weight * (the layer's noise on `grid`) * (the share of time
// saved).
FittedWeights fit_weights(const FloatWeights& floats, const WeightGrid& grid,
                          double lagrange_weight, float input_scale, const Im2colRows& im2col,
                          const Algebra& algebra);

}  // namespace octavo
