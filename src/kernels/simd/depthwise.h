// Integer depthwise convolution, one row of outputs at a time, with a channel in each lane.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/dot.h"

namespace octavo::kernels {
namespace {

template <class D, int kPixels>
void depthwise_tile(const DepthwiseArgs& shared, int64_t pixels, int64_t first_pixel) {
  if constexpr (kPixels > 1) {
    if (pixels < kPixels) return depthwise_tile<D, kPixels - 1>(shared, pixels, first_pixel);
  }
  using Vector = typename D::Vector;
  const DepthwiseArgs args = shared;  // Stores through std::byte cannot alias a local.
  const int64_t row_bytes = args.channels * kLaneBytes;
  for (int64_t at = 0; at < row_bytes; at += kVectorBytes) {
    Vector sums[kPixels];
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p) sums[p] = load<Vector>(args.initial + at);
    int64_t tap = 0;
    do {
      const auto weights = load<Vector>(args.weights + tap * args.weights_stride + at);
      const std::byte* x = args.taps[tap] + first_pixel * args.pixel_stride + at;
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
        sums[p] = D::add(sums[p], load<Vector>(x + p * args.pixel_stride), weights);
      }
    } while (++tap < args.tap_count);
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p)
      store(args.sums + (first_pixel + p) * row_bytes + at, sums[p]);
  }
}

template <class D>
void depthwise_row(const DepthwiseArgs& args) {
  constexpr int kPixels = 7;
  for (int64_t pixel = 0; pixel < args.pixels; pixel += kPixels)
    depthwise_tile<D, kPixels>(args, args.pixels - pixel, pixel);
}

inline void depthwise(const DepthwiseArgs& args) {
  args.dot == Dot::kWords ? depthwise_row<WordDot>(args) : depthwise_row<ByteDot>(args);
}

OCTAVO_INLINE bool inside(const SpreadArgs& args, int64_t x) {
  return static_cast<uint64_t>(x) < static_cast<uint64_t>(args.width);
}

// Spreads the channels from `first` on, of which there are `count`, at most a vector of bytes.
template <bool kWords>
OCTAVO_INLINE void spread_channels(const SpreadArgs& args, int64_t stride, int64_t first,
                                   int64_t count) {
  const U8 padding = static_cast<uint8_t>(args.zero_point) - U8{};
  const auto pixel = [&](int64_t x) OCTAVO_FLAT {
    return inside(args, x) ? dealt(load_up_to(args.row + x * args.pixel_stride + first, count))
                           : padding;
  };
  const int64_t d = args.dilation;
  std::byte* to = args.spread + first * kLaneBytes;
  for (int64_t p = 0, x = args.first; p < args.places; ++p, x += args.step, to += stride) {
    U8 lanes[4];
    if constexpr (kWords) {
      const Zipped pairs = zip_bytes(pixel(x), pixel(x + d));
      const Zipped low = zip_bytes(pairs.low, U8{});
      const Zipped high = zip_bytes(pairs.high, U8{});
      lanes[0] = low.low;
      lanes[1] = low.high;
      lanes[2] = high.low;
      lanes[3] = high.high;
    } else {
      interleave(pixel(x), pixel(x + d), pixel(x + 2 * d), pixel(x + 3 * d), lanes);
    }
#pragma GCC unroll 4
    for (int64_t v = 0; v < 4; ++v) {
      if (v * kLanes < count) store(to + v * kVectorBytes, lanes[v]);
    }
  }
}

template <bool kWords>
void spread_bytes(const SpreadArgs args, int64_t stride) {
  int64_t c = 0;
  for (; c + kVectorBytes <= args.channels; c += kVectorBytes)
    spread_channels<kWords>(args, stride, c, kVectorBytes);
  if (c < args.channels) spread_channels<kWords>(args, stride, c, args.channels - c);
}

inline void spread_places(SpreadArgs args, int64_t begin, int64_t end) {
  const int64_t stride = (args.channels + kLanes - 1) / kLanes * kVectorBytes;
  args.first += begin * args.step;
  args.places = end - begin;
  args.spread += begin * stride;
  args.dot == Dot::kWords ? spread_bytes<true>(args, stride) : spread_bytes<false>(args, stride);
}

inline void spread(const SpreadArgs& args) {
  const int64_t reach = (args.dot == Dot::kWords ? 1 : 3) * args.dilation;
  const int64_t begin = args.first < 0 ? -args.first : 0;
  const int64_t end = least(args.places, args.width - reach - args.first);
  const bool dense = args.step == 1 && args.pixel_stride == args.channels;
  if (!dense || begin >= end || args.channels % kLanes != 0 || args.channels % kVectorBytes == 0)
    return spread_places(args, 0, args.places);
  // Pixels that would not fill their vectors go as one long pixel, where no tap is padding.
  SpreadArgs all = args;
  all.first += begin;
  all.channels *= end - begin;
  all.spread += begin * args.channels * kLaneBytes;
  spread_places(args, 0, begin);
  spread_places(all, 0, 1);
  spread_places(args, end, args.places);
}

}  // namespace
}  // namespace octavo::kernels
