// The arguments of the microkernels for depthwise and Winograd convolution. A tap is one position
// of a convolution's window. Fields named *_stride are in bytes; `stride` counts pixels.
#pragma once

#include "kernels/args/types.h"

namespace octavo::kernels {

// Integer depthwise convolution. For each of `pixels` outputs p, and each channel c:
// accumulators[p][c] = bias[c] + the sum over t of dot(taps[t][p * pixel_stride][c], weights[t][c])
struct DepthwiseArgs {
  Dot dot;                       // kInt16 or kInt8.
  const std::byte* const* taps;  // From interleave_taps(), so each stands for two or four taps.
  int64_t tap_count;
  int64_t pixel_stride;
  int64_t pixels;
  int64_t channels;  // A multiple of Kernels::lanes.
  const std::byte* weights;
  int64_t weights_stride;
  const std::byte* bias;
  std::byte* accumulators;  // [pixels][channels]
};

// Lays out part of a uint8 image row for depthwise(), as [position][channels padded to a vector].
// Position p starts at pixel x = first + p * stride, and pixels outside the row are padding. A lane
// holds its channel's pixels x, x + dilation, ... as two int16 or four uint8 values, so that one
// dot product covers as many taps.
struct InterleaveTapsArgs {
  Dot dot;
  const std::byte* row;
  int64_t pixel_stride;
  int64_t width;  // 0 for a row that is all padding.
  int64_t channels;
  int64_t first;
  int64_t stride;
  int64_t positions;
  int64_t dilation;
  int32_t zero_point;  // What padding holds.
  std::byte* output;
};

// Float depthwise convolution reads its input in place. For each of `pixels` outputs p, and each
// channel c:
//
//   output[p][c] = clamp(bias[c] + the sum over rows k and columns t of
//                        rows[k][first + p * stride + t * dilation][c] * weights[k][t][c])
//
// The window has `rows` by `columns` taps. Those outside a row's `width` pixels are left out.
struct FloatDepthwiseArgs {
  const std::byte* row;  // The first input row. Its pixels are dense, of `channels` floats each.
  int64_t row_stride;
  int64_t rows;  // May be 0.
  int64_t width;
  int64_t first;
  int64_t stride;
  int64_t dilation;
  int64_t columns;
  int64_t pixels;
  int64_t channels;
  const std::byte* weights;  // Readable to the end of each tap's last vector, as is `bias`.
  int64_t weights_stride;
  const std::byte* bias;
  std::byte* output;
  int64_t output_stride;
  Bounds bounds;

  const std::byte* prefetch;  // Memory that the caller needs next, to fetch while computing.
  int64_t prefetch_bytes;
};

// The input and output transforms of Winograd's F(m x m, 3 x 3), for one tile of m by m outputs. A
// transformed tile has (m + 2)^2 positions. With kFloat, m is 2 or 4. With kInt16 it is 4: pixels
// are uint8, their transform is int16, and the accumulators are exact as long as their magnitude,
// before the bias is added, is under kWinogradSumLimit.
struct WinogradInputArgs {
  Dot dot;
  int64_t m;
  int64_t channels;
  const std::byte* const* pixels;  // (m + 2)^2 of them, row by row.
  std::byte* transformed;          // Whole vectors are written, with zeros in the padding.
  int64_t position_stride;
};

struct WinogradOutputArgs {
  Dot dot;
  int64_t m;
  int64_t channels;              // A multiple of Kernels::lanes.
  const std::byte* transformed;  // Each position's product of transformed inputs and weights.
  int64_t position_stride;
  const std::byte* bias;
  std::byte* accumulators;  // m by m pixels.
  int64_t row_stride;
  int64_t pixel_stride;
};

inline constexpr int64_t kWinogradSumLimit = int64_t{1} << 25;

}  // namespace octavo::kernels
