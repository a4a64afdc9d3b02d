// The pooling microkernels: maxima and sums over a window of pixels, for each channel. `extent`
// says which lanes of a vector are valid: all, or only the first few at the end of a pixel.
#pragma once

#include "kernels/args/reduce.h"
#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

template <class Value, class Fold>
OCTAVO_INLINE Value fold_window(const PoolArgs& args, int64_t offset, Value value,
                                const Fold& fold) {
  for (int64_t r = 0; r < args.rows; ++r) {
    const std::byte* row = args.first + r * args.row_stride + offset;
    for (int64_t c = 0; c < args.columns; ++c) value = fold(value, row + c * args.column_stride);
  }
  return value;
}

OCTAVO_INLINE U8 max(U8 a, U8 b) { return a > b ? a : b; }

// Takes one vector, `at` bytes into each pixel. Several windows at once keep the load units busy.
template <class V, int kWindows, class Extent>
OCTAVO_INLINE void fold_maxima(const PoolArgs& args, int64_t window, int64_t at,
                               int64_t pixel_bytes, V lowest, Extent extent) {
  V maxima[kWindows];
  for (V& value : maxima) value = lowest;
  fold_window(args, window * args.window_stride + at, 0, [&](int, const std::byte* x) OCTAVO_FLAT {
    for (int b = 0; b < kWindows; ++b)
      maxima[b] = max(load<V>(x + b * args.window_stride, extent), maxima[b]);
    return 0;
  });
  for (int b = 0; b < kWindows; ++b)
    store(args.output + (window + b) * pixel_bytes + at, maxima[b], extent);
}

template <class V>
void pool_maxima(const PoolArgs args, int64_t pixel_bytes, V lowest) {
  for_each_vector(pixel_bytes / kLaneBytes, [&](int64_t lane, auto extent) {
    int64_t window = 0;
    for (; window + 4 <= args.windows; window += 4)
      fold_maxima<V, 4>(args, window, lane * kLaneBytes, pixel_bytes, lowest, extent);
    for (; window < args.windows; ++window)
      fold_maxima<V, 1>(args, window, lane * kLaneBytes, pixel_bytes, lowest, extent);
  });
}

inline void pool_max(const PoolArgs& args) {
  if (args.element == Element::kFloat)
    return pool_maxima(args, args.channels * kLaneBytes, splat(-kInfinity));
  // A lane holds four uint8 channels. The last one to three channels are done one at a time.
  pool_maxima(args, args.channels, U8{});
  const auto fold = [](std::byte top, const std::byte* x) { return *x > top ? *x : top; };
  for (int64_t c = args.channels / kLaneBytes * kLaneBytes; c < args.channels; ++c) {
    for (int64_t window = 0; window < args.windows; ++window)
      args.output[window * args.channels + c] =
          fold_window(args, window * args.window_stride + c, std::byte{}, fold);
  }
}

// Sums `kVectors` vectors of channels at once, since each sum waits for the one before.
template <int kVectors, class Extent>
OCTAVO_INLINE void sum_floats(const PoolArgs& args, int64_t at, Extent extent) {
  F32 totals[kVectors] = {};
  fold_window(args, at, 0, [&](int, const std::byte* x) OCTAVO_FLAT {
    for (int v = 0; v < kVectors; ++v) totals[v] += load<F32>(x + v * kVectorBytes, extent);
    return 0;
  });
  for (int v = 0; v < kVectors; ++v) store(args.output + at + v * kVectorBytes, totals[v], extent);
}

inline void pool_sum(const PoolArgs& shared) {
  const PoolArgs args = shared;
  if (args.element == Element::kFloat) {
    int64_t done = 0;
    for (; done + kVectorBytes <= args.channels; done += kVectorBytes)
      sum_floats<4>(args, done * kLaneBytes, Whole{});
    for_each_vector(args.channels - done, [&](int64_t c, auto extent) {
      sum_floats<1>(args, (done + c) * kLaneBytes, extent);
    });
    return;
  }
  for_each_vector(args.channels, [&](int64_t c, auto extent) {
    const auto fold = [&](I32 total, const std::byte* x) { return total + load_bytes(x, extent); };
    store(args.output + c * kLaneBytes, fold_window(args, c, I32{}, fold), extent);
  });
}

}  // namespace
}  // namespace octavo::kernels
