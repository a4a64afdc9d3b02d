// Choosing, by trial on patches that were not fitted to, how to round one layer.
#pragma once

#include "quant/weights/im2col.h"
#include "quant/weights/linear_algebra.h"
#include "quant/weights/weights.h"

namespace octavo {

// How many patches fit_weights() would like to see.
int64_t im2col_rows_wanted(const WeightedLayer& layer);

// What each rounding adds to the variance of a layer's output, in some unit. All 0 if unknown.
struct RoundingErrors {
  double of_inputs = 0;
  double of_nearest_weights = 0;
  double of_fitted_weights = 0;  // Before they make up for any other layer.
};

struct FittedWeights {
  QuantizedWeights integers;  // With the float bias.
  WeightGrid grid;
  bool compensated = false;
  float refit = 0;  // The share of it that was taken.
  RoundingErrors errors;
};

// Rounds to nearest, with compensation, or with compensation and a refit, whichever errs least.
// The span grows beyond that of `grid` while the time saved is worth the noise: `worth` is what all
// the layer's multiplications are worth, as a multiple of the noise that it makes at a span of 1.
FittedWeights fit_weights(const FloatWeights& floats, const WeightGrid& grid, double worth,
                          float input_scale, const Im2colRows& patches, const Algebra& algebra);

}  // namespace octavo
