// The arguments of the microkernels for pooling and for reductions along a row.
#pragma once

#include "kernels/args/types.h"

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

  // pool_max() can take several windows of one size. Their outputs follow each other.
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

// y = (x - mean) / sqrt(variance + epsilon) * gamma + beta, over one row of `count` floats.
struct NormalizeArgs {
  const float* x;
  float* y;  // May be x.
  int64_t count;
  float epsilon;
  bool center;         // If false, the mean is taken to be 0, which gives RMS normalization.
  const float* gamma;  // Optional.
  const float* beta;   // Optional.
};

// The minimum and the maximum of some floats.
struct Extremes {
  float low;
  float high;
  bool finite;  // Whether every element is finite. If not, `low` and `high` mean nothing.
};

}  // namespace octavo::kernels
