// Rounding a layer's weights and bias to integers.
#pragma once

#include <span>
#include <vector>

#include "quant/weighted_layer.h"

namespace octavo {

struct FloatWeights {
  WeightedLayer layer;
  Tensor matrix;  // As WeightedLayer lays it out.
  Floats bias;    // For each output channel.

  static FloatWeights of(const Graph& graph, const WeightedLayer& layer);

  std::span<const float> row(int64_t index) const {
    return matrix.values<float>().subspan(index * matrix.shape()[1], matrix.shape()[1]);
  }
};

struct QuantizedWeights {
  Tensor matrix;  // int8, symmetric, as WeightedLayer lays it out.
  Floats scales;  // For each row of it.
  float input_scale = 1;
  Tensor bias;  // int32, for each output channel, in units of input_scale times its weights' scale.
  Tensor stored;  // The matrix in the operator's own layout, if that is at hand.

  float unit(int64_t channel) const { return input_scale * scales[channel % std::ssize(scales)]; }
};

// The integers that weights may become.
struct WeightGrid {
  int span = 1;  // As Headroom takes it.
  bool per_channel = true;
  bool power_of_two = false;
  float limit = 0;  // Unless 0, no scale is wider than it takes to reach this magnitude.

  friend auto operator<=>(const WeightGrid&, const WeightGrid&) = default;
};

// Rounds to nearest. Scales are finite and positive, and widen as far as it takes for the bias and
// the greatest possible sum to fit 32 bits together.
QuantizedWeights round_weights(const FloatWeights& floats, const WeightGrid& grid,
                               float input_scale);

// Expresses the bias for another scale of the input. False, and no change, if it would not fit.
bool rescale_input(QuantizedWeights& integers, float input_scale);

// The mean of each output channel, when the input has these Im2colMeans, in real units.
std::vector<double> mean_outputs(const FloatWeights& floats, std::span<const double> im2col_means);
std::vector<double> mean_outputs(const WeightedLayer& layer, const QuantizedWeights& integers,
                                 std::span<const double> im2col_means);

// Adds a real amount to each channel's bias.
void shift_bias(QuantizedWeights& integers, std::span<const double> shifts);

}  // namespace octavo
