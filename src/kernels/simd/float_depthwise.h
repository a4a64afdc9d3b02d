// Depthwise convolution of floats, from the input straight to the output, with a channel in each
// lane. A tap is one position of the window, and a tile is kDepthwisePixels adjacent outputs.
// `extent` says which lanes are valid: all, or only the first few in the last vector of channels.
#pragma once

#include "kernels/args/conv.h"
#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

constexpr int kDepthwisePixels = 7;

// Adds one row of taps to a tile whose first tap is pixel `x`. With the window's columns and stride
// known, each input is loaded once for all its accumulators. A kColumns of 0 takes any window.
template <int kColumns, int kStride, class Extent>
OCTAVO_INLINE void add_row_of_taps(const FloatDepthwiseArgs& args, const std::byte* row, int64_t x,
                                   const std::byte* weights, Extent extent,
                                   F32 (&acc)[kDepthwisePixels]) {
  const int64_t pixel_bytes = args.channels * kLaneBytes;
  const auto inside = [&](int64_t at) OCTAVO_FLAT {
    return __builtin_expect(static_cast<uint64_t>(at) < static_cast<uint64_t>(args.width), 1);
  };
  if constexpr (kColumns == 0) {
    for (int64_t t = 0; t < args.columns; ++t, x += args.dilation) {
      const F32 weight = load<F32>(weights + t * args.weights_stride);
#pragma GCC unroll 8
      for (int64_t p = 0; p < kDepthwisePixels; ++p) {
        const int64_t at = x + p * args.stride;
        if (inside(at))
          acc[p] = multiply_add(load<F32>(row + at * pixel_bytes, extent), weight, acc[p]);
      }
    }
  } else {
    F32 taps[kColumns];
#pragma GCC unroll 7
    for (int64_t t = 0; t < kColumns; ++t) taps[t] = load<F32>(weights + t * args.weights_stride);
    int64_t offset = x * pixel_bytes;
#pragma GCC unroll 32
    for (int i = 0; i < (kDepthwisePixels - 1) * kStride + kColumns; ++i) {
      if (inside(x)) {
        const F32 input = load<F32>(row + offset, extent);
#pragma GCC unroll 7
        for (int t = i % kStride; t < kColumns; t += kStride) {
          const int p = (i - t) / kStride;
          if (p >= 0 && p < kDepthwisePixels) acc[p] = multiply_add(input, taps[t], acc[p]);
        }
      }
      ++x;
      offset += pixel_bytes;
      // Otherwise the compiler computes all offsets before the loops, and spills them.
      asm("" : "+r"(x), "+r"(offset));
    }
  }
}

template <int kColumns, int kStride>
void float_depthwise_row(const FloatDepthwiseArgs& shared) {
  const FloatDepthwiseArgs args = shared;  // Stores through std::byte cannot alias a local.
  const int64_t tiles = (args.pixels + kDepthwisePixels - 1) / kDepthwisePixels;
  const int64_t lines = args.prefetch_bytes / 64;
  const int64_t lines_each = lines / (tiles * ((args.channels + kLanes - 1) / kLanes)) + 1;
  int64_t line = 0;
  for (int64_t pixel = 0; pixel < args.pixels; pixel += kDepthwisePixels) {
    for_each_vector(args.channels, [&](int64_t c, auto extent) OCTAVO_FLAT {
      for (const int64_t end = min(line + lines_each, lines); line < end; ++line)
        __builtin_prefetch(args.prefetch + 64 * line, 0, 2);
      const int64_t at = c * kLaneBytes;
      F32 acc[kDepthwisePixels];
#pragma GCC unroll 8
      for (F32& value : acc) value = load<F32>(args.bias + at);
      for (int64_t z = 0; z < args.planes; ++z) {
        const std::byte* row = args.row + z * args.plane_stride + at;
        const std::byte* weights = args.weights + z * args.weights_plane_stride + at;
        for (int64_t k = 0; k < args.rows; ++k) {
          add_row_of_taps<kColumns, kStride>(
              args, row + k * args.row_stride, args.first + pixel * args.stride,
              weights + k * args.columns * args.weights_stride, extent, acc);
        }
      }
#pragma GCC unroll 8
      for (int64_t p = 0; p < kDepthwisePixels; ++p) {
        if (pixel + p >= args.pixels) break;
        store(args.output + (pixel + p) * args.output_stride + at,
              clamp(acc[p], splat(args.bounds.low), splat(args.bounds.high)), extent);
      }
    });
  }
}

inline void float_depthwise(const FloatDepthwiseArgs& args) {
  const auto is = [&](int64_t columns, int64_t stride) {
    return args.columns == columns && args.stride == stride && args.dilation == 1;
  };
  if (is(3, 1)) return float_depthwise_row<3, 1>(args);
  if (is(3, 2)) return float_depthwise_row<3, 2>(args);
  if (is(5, 1)) return float_depthwise_row<5, 1>(args);
  if (is(5, 2)) return float_depthwise_row<5, 2>(args);
  if (is(7, 1)) return float_depthwise_row<7, 1>(args);
  float_depthwise_row<0, 0>(args);
}

}  // namespace
}  // namespace octavo::kernels
