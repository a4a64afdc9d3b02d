// The pooling microkernels: maxima and sums over a window of pixels, for each channel. `extent`
// says which lanes of a vector are valid: all, or only the first few at the end of a pixel.
#pragma once

#include "kernels/args/reduce.h"
#include "kernels/simd/bytes.h"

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
  // All channels of a few windows come first, so that each cache line is fetched once.
  const int64_t lanes = pixel_bytes / kLaneBytes;
  int64_t window = 0;
  for (; window + 4 <= args.windows; window += 4) {
    for_each_vector(lanes, [&](int64_t lane, auto extent) OCTAVO_FLAT {
      fold_maxima<V, 4>(args, window, lane * kLaneBytes, pixel_bytes, lowest, extent);
    });
  }
  for (; window < args.windows; ++window) {
    for_each_vector(lanes, [&](int64_t lane, auto extent) OCTAVO_FLAT {
      fold_maxima<V, 1>(args, window, lane * kLaneBytes, pixel_bytes, lowest, extent);
    });
  }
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

// Sums up to a vector of uint8 channels from `channel` on, in int16 for as long as that is safe.
OCTAVO_INLINE void sum_bytes(const PoolArgs& args, int64_t channel, int64_t count) {
  constexpr int64_t kSafeTerms = 257;
  I32 totals[4] = {};  // Element j of a lane's four bytes goes to totals[j].
  for (int64_t r = 0; r < args.rows; ++r) {
    const std::byte* x = args.first + r * args.row_stride + channel;
    for (int64_t left = args.columns; left > 0; left -= kSafeTerms) {
      U16 both{};  // The even bytes' sum, plus 256 times the odd bytes'.
      U16 odd{};
      for (int64_t i = min(left, kSafeTerms); i > 0; --i, x += args.column_stride) {
        const auto pairs = bits_as<U16>(count == kVectorBytes ? load<U8>(x) : load_few(x, count));
        both += pairs;
        odd += pairs >> 8;
      }
      const U32 halves[2] = {bits_as<U32>(both - (odd << 8)), bits_as<U32>(odd)};
      for (int j = 0; j < 2; ++j) {
        totals[j] += bits_as<I32>(halves[j] & 0xffff);
        totals[j + 2] += bits_as<I32>(halves[j] >> 16);
      }
    }
  }
  for (int64_t c = 0; c < count; ++c)
    store(args.output + (channel + c) * kLaneBytes, int32_t{totals[c % 4][c / 4]});
}

OCTAVO_INLINE void sum_window(const PoolArgs& args) {
  // Below this many pixels, putting the sums in order costs more than int16 saves.
  constexpr int64_t kLongRow = 32;
  int64_t done = 0;
  if (args.element == Element::kFloat) {
    for (; done + kVectorBytes <= args.channels; done += kVectorBytes)
      sum_floats<4>(args, done * kLaneBytes, Whole{});
    for_each_vector(args.channels - done, [&](int64_t c, auto extent) {
      sum_floats<1>(args, (done + c) * kLaneBytes, extent);
    });
  } else if (args.columns >= kLongRow) {
    for (; done + kVectorBytes <= args.channels; done += kVectorBytes)
      sum_bytes(args, done, kVectorBytes);
    if (done < args.channels) sum_bytes(args, done, args.channels - done);
  } else {
    for_each_vector(args.channels, [&](int64_t c, auto extent) {
      const auto fold = [&](I32 sum, const std::byte* x) { return sum + load_bytes(x, extent); };
      store(args.output + c * kLaneBytes, fold_window(args, c, I32{}, fold), extent);
    });
  }
}

inline void pool_sum(const PoolArgs& shared) {
  PoolArgs args = shared;
  for (int64_t window = 0; window < args.windows; ++window) {
    sum_window(args);
    args.first += args.window_stride;
    args.output += args.channels * kLaneBytes;
  }
}

}  // namespace
}  // namespace octavo::kernels
