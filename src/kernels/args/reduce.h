// The arguments of the microkernels for pooling and for reductions along a row. All strides are in
// bytes.
#pragma once

#include "kernels/args/affine.h"

namespace octavo::kernels {

// Reduces a window of at least one pixel, channel by channel and in row-major order.
struct PoolArgs {
  Element element;  // kFloat or kUInt8.
  const std::byte* first;
  int64_t rows;
  int64_t row_stride;
  int64_t columns;
  int64_t column_stride;
  int64_t channels;
  std::byte* output;  // The same type for the maximum; float or int32 for the sum.

  // Several windows of one size can be taken at once. Their outputs follow each other.
  int64_t windows = 1;
  int64_t window_stride = 0;
};

// y = softmax(mask ? fill : x * scale + bias)
struct SoftmaxArgs {
  const float* x;
  float* y;  // May be x.
  int64_t count;
  float scale;
  const float* bias;    // Optional.
  const uint8_t* mask;  // Optional.
  float fill;
};

// An octave is the difference in score that halves a softmax weight. The integer softmax counts
// octaves in fixed point, with this many fractional bits.
inline constexpr int kOctaveBits = 11;
// The longest row for the integer softmax. Beyond it, weights that round to 0 add up to too much.
inline constexpr int64_t kMaxIntegerSoftmax = 1024;

// weights[r][i] * factors[r].scale approximates softmax(mask ? fill : scores * scale + bias). The
// weights are int16 and not negative. Each errs by at most 1, plus 0.07% of itself.
struct IntegerSoftmaxArgs {
  int64_t rows;
  int64_t count;
  InputRows scores;  // Float or int32.
  // If shift >= 0, the scores are fixed point: int32 of magnitude under 2^30, with an octave of
  // 2^(kOctaveBits + shift). The scale, the bias and the mask are then ignored.
  int32_t shift;
  float scale;
  const std::byte* bias;  // Optional floats.
  int64_t bias_stride;
  const std::byte* mask;  // Optional bytes.
  int64_t mask_stride;
  float fill;
  // Each row of weights is padded with zeros to a whole number of vectors. It may overwrite its own
  // row of scores.
  std::byte* weights;
  int64_t weights_stride;
  int32_t max_total;  // The weights of a row are scaled down if they add up to more.
  RowFactors* factors;
  float empty_scale;  // The scale of a row that has no finite score, whose weights are all 0.
};

// Finds the factors that take each of some adjacent rows to (x - mean) / sqrt(variance + epsilon).
struct StandardizeArgs {
  const float* x;
  int64_t rows;
  int64_t count;
  float epsilon;
  bool center;  // If false, the mean is taken to be 0, which gives RMS normalization.
  RowFactors* factors;
};

// The minimum and the maximum of some floats.
struct Extremes {
  float low;
  float high;
  bool finite;  // Whether every element is finite. If not, `low` and `high` mean nothing.
};

}  // namespace octavo::kernels
