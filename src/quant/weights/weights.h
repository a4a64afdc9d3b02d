// A layer's weights and bias, in float and as integers, and rounding to nearest. For channel c,
// W[c] = scales[c] * matrix[c], and b[c] = input_scale * scales[c] * bias[c].
#pragma once

#include <span>
#include <vector>

#include "base/threads/thread_pool.h"
#include "ir/quant_spec.h"
#include "quant/network/weighted_layer.h"

namespace octavo {

// Returns the format of the weights of a layer in kInt8 or kInt16: signed and symmetric.
QuantSpec weight_spec(quant::Precision precision);

// Whether no element of a float32 tensor would overflow in fp16.
bool fits_float16(const Tensor& real);

struct Rounded {
  Tensor integers;
  Floats scales;
};

// Reads finite float32 values as a matrix of `rows` rows. For each row, scale = max|x| / max_level,
// and integers = round(x / scale) in int8, int16 or int32. A `max_level` of 0 means spec.max().
Rounded round_rows(const Tensor& real, int64_t rows, const QuantSpec& spec, float max_level = 0);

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
  Tensor matrix;  // In the format of WeightGrid::spec(), as WeightedLayer lays it out.
  Floats scales;  // For each row of the matrix.
  float input_scale = 1;
  Tensor bias;    // An int32 for each output channel.
  Tensor stored;  // The matrix in the operator's own layout. It may be null.

  // The scale of a channel's accumulator and bias.
  float unit(int64_t channel) const { return input_scale * scales[channel % std::ssize(scales)]; }
  Floats bias_scales() const;
};

// The grid of values that an INT8 layer's weights are rounded to: the constraints on its scales and
// integers.
struct WeightGrid {
  int int16_depth = 1;  // See LayerChoice::int16_depth.
  bool per_channel = true;
  bool power_of_two = false;  // Each scale is a power of two.
  float limit = 0;            // Unless it is 0, scales are chosen for weights clipped to +-limit.

  static QuantSpec spec() { return weight_spec(quant::Precision::kInt8); }

  friend auto operator<=>(const WeightGrid&, const WeightGrid&) = default;
};

// `default_int16_depth` applies if the layer's choice leaves the depth open.
WeightGrid weight_grid(const WeightedLayer& layer, const quant::LayerChoice& choice,
                       quant::Scheme scheme, int default_int16_depth);

// Rounds to nearest. Scales are finite and positive, and widen as far as it takes for the bias and
// the largest possible sum to fit the int32 accumulator together. The rows are shared among the
// threads of `pool`, if there is one.
QuantizedWeights round_weights(const FloatWeights& floats, const WeightGrid& grid,
                               float input_scale, ThreadPool* pool = nullptr);

// Requantizes the bias for another input scale. Returns false, with no change, if it would not fit.
bool rescale_input(QuantizedWeights& integers, float input_scale);

// Returns the real mean of each output channel, for an input whose im2col rows have these means.
std::vector<double> mean_outputs(const FloatWeights& floats, std::span<const double> im2col_means);
std::vector<double> mean_outputs(const WeightedLayer& layer, const QuantizedWeights& integers,
                                 std::span<const double> im2col_means);

// Adds shifts[c], in the output's real units, to the bias of channel c.
void shift_bias(QuantizedWeights& integers, std::span<const double> shifts);

}  // namespace octavo
