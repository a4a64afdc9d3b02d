// The arguments of the microkernels for depthwise and Winograd convolution. A tap is one position
// of a convolution's window. Fields named *_stride are in bytes; `stride` counts pixels.
#pragma once

#include "kernels/args/elementwise.h"

namespace octavo::kernels {

// Integer depthwise convolution of interleaved inputs, for each pixel p and channel c:
//
//   accumulators[p][c] = bias[c] + the sum over t of dot(inputs[offsets[t]][p][c], weights[t][c])
//
// t runs over `tap_count` groups of taps: the two or four that interleave_taps() packs into a lane.
// Each vector of channels has its own plane of inputs, with one vector for each pixel. `offsets`
// are bytes into that plane. Pixels are read and written up to the next multiple of kDepthwiseTile,
// and channels up to a whole vector.
struct DepthwiseArgs {
  Dot dot;  // kInt16, or kInt8 if Kernels::has_int8_dot.
  const std::byte* inputs;
  int64_t plane_stride;
  const int64_t* offsets;
  int64_t tap_count;
  const std::byte* weights;  // [vector of channels][t]
  const std::byte* bias;     // Readable to a whole vector.
  int64_t pixels;
  int64_t channels;
  std::byte* accumulators;
  int64_t accumulator_stride;
};

inline constexpr int64_t kDepthwiseTile = 8;

// Lays out uint8 pixels for depthwise(), as [vector of channels][position]. At position p, a lane
// holds its channel of pixel first + p * stride + t * shift of rows[t], for each t: as two int16
// values for kInt16, or as four uint8 values for kInt8. Pixels outside a row are padding.
struct InterleaveTapsArgs {
  Dot dot;
  const std::byte* rows[4];
  int64_t widths[4];  // 0 for a row that is all padding.
  bool may_overread;  // Whether a whole vector may be read from any channel of any pixel.
  int64_t pixel_stride;
  int64_t channels;
  int64_t first;
  int64_t stride;
  int64_t shift;
  int64_t positions;
  const std::byte* padding;  // One pixel.
  std::byte* output;
  int64_t plane_stride;
};

// Integer depthwise convolution of uint8 inputs where they lie, for each pixel p and channel c:
//
//   digit_sum[d] = start[d][c] + the sum over t of taps[p * advance + t][c] * digits[d][t][c]
//   accumulators[p][c] = bias[c] + digit_sum[0] + kDigitBase * digit_sum[1]
//
// t runs over twice `pairs` taps, and each digit_sum must fit int16. Channels go in groups of
// 4 * Kernels::lanes. There must be at least one whole group, and the last one ends at the last
// channel, so it may overlap another.
struct IndirectDepthwiseArgs {
  const std::byte* const* taps;
  int64_t advance;  // Counted in pointers.
  int64_t pairs;
  int64_t pixels;
  int64_t channels;
  // Each group has its int16 starts, and then two int8 digits for each pair of taps. Both are in
  // the order of digit_slot().
  const std::byte* weights;
  const std::byte* bias;
  std::byte* accumulators;
  int64_t accumulator_stride;
};

inline constexpr int kDigitBase = 16;

// The place of a group's channel, among 8 * lanes slots of 16 bits. Zips work within each 16 bytes.
static constexpr int64_t digit_slot(int64_t channel, int64_t digit, int64_t lanes) {
  return (channel / 8 % 2 * 2 + digit) * 2 * lanes + channel / 16 * 8 + channel % 8;
}

// Float depthwise convolution reads its input in place. For each of `pixels` outputs p, and each
// channel c:
//
//   output[p][c] = clamp(bias[c] + the sum over rows k and columns t of
//                        input[k][first + p * stride + t * dilation][c] * weights[k][t][c])
//
// The window has `rows` by `columns` taps. For a volume, the sum also runs over `planes` along the
// depth. Taps outside a row's `width` pixels are skipped; the caller skips padded rows and planes.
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

  int64_t planes = 1;  // May be 0.
  int64_t plane_stride = 0;
  int64_t weights_plane_stride = 0;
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

// Winograd's filter transform. From nine arrays of weights, one for each tap, it computes the m + 2
// positions in row `row` of the transformed filters. It works element by element, so the arrays may
// be in a GEMM kernel's packed order. With kInt16, int8 weights become int16.
struct WinogradFilterArgs {
  Dot dot;
  int64_t m;
  int64_t row;
  const std::byte* taps;  // Nine of them, row by row.
  int64_t tap_stride;
  std::byte* transformed;
  int64_t position_stride;
  int64_t position_bytes;  // The size of each output array: a whole number of vectors.
};

inline constexpr int64_t kWinogradSumLimit = int64_t{1} << 25;

}  // namespace octavo::kernels
