// Integer depthwise convolution, one row of outputs at a time, with a channel in each 32-bit lane.
// interleave_taps() first packs the pixels under two or four taps (positions of the window) into
// each lane, so that depthwise() covers them with one dot product. args/conv.h has the contracts.
#pragma once

#include "kernels/args/conv.h"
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
    Vector acc[kPixels];
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p) acc[p] = load<Vector>(args.bias + at);
    int64_t tap = 0;
    do {
      const auto weights = load<Vector>(args.weights + tap * args.weights_stride + at);
      const std::byte* x = args.taps[tap] + first_pixel * args.pixel_stride + at;
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
        acc[p] = D::add(acc[p], load<Vector>(x + p * args.pixel_stride), weights);
      }
    } while (++tap < args.tap_count);
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p)
      store(args.accumulators + (first_pixel + p) * row_bytes + at, acc[p]);
  }
}

template <class D>
void depthwise_row(const DepthwiseArgs& args) {
  constexpr int kPixels = 7;
  for (int64_t pixel = 0; pixel < args.pixels; pixel += kPixels)
    depthwise_tile<D, kPixels>(args, args.pixels - pixel, pixel);
}

inline void depthwise(const DepthwiseArgs& args) {
  args.dot == Dot::kInt16 ? depthwise_row<Int16Dot>(args) : depthwise_row<Int8Dot>(args);
}

OCTAVO_INLINE bool inside(const InterleaveTapsArgs& args, int64_t x) {
  return static_cast<uint64_t>(x) < static_cast<uint64_t>(args.width);
}

// Interleaves the taps of the channels [first, first + count), which fit one vector of bytes.
template <bool kWiden>
OCTAVO_INLINE void interleave_channels(const InterleaveTapsArgs& args, int64_t output_stride,
                                       int64_t first, int64_t count) {
  const U8 padding = static_cast<uint8_t>(args.zero_point) - U8{};
  const auto pixel = [&](int64_t x) OCTAVO_FLAT {
    return inside(args, x) ? load_for_zip(args.row + x * args.pixel_stride + first, count)
                           : padding;
  };
  const int64_t d = args.dilation;
  std::byte* to = args.output + first * kLaneBytes;
  for (int64_t p = 0, x = args.first; p < args.positions;
       ++p, x += args.stride, to += output_stride) {
    U8 lanes[4];
    if constexpr (kWiden) {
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

template <bool kWiden>
void interleave_row(const InterleaveTapsArgs args, int64_t output_stride) {
  int64_t c = 0;
  for (; c + kVectorBytes <= args.channels; c += kVectorBytes)
    interleave_channels<kWiden>(args, output_stride, c, kVectorBytes);
  if (c < args.channels) interleave_channels<kWiden>(args, output_stride, c, args.channels - c);
}

inline void interleave_range(InterleaveTapsArgs args, int64_t begin, int64_t end) {
  const int64_t output_stride = (args.channels + kLanes - 1) / kLanes * kVectorBytes;
  args.first += begin * args.stride;
  args.positions = end - begin;
  args.output += begin * output_stride;
  args.dot == Dot::kInt16 ? interleave_row<true>(args, output_stride)
                          : interleave_row<false>(args, output_stride);
}

inline void interleave_taps(const InterleaveTapsArgs& args) {
  const int64_t last_tap = (args.dot == Dot::kInt16 ? 1 : 3) * args.dilation;
  const int64_t begin = args.first < 0 ? -args.first : 0;
  const int64_t end = min(args.positions, args.width - last_tap - args.first);
  const bool dense = args.stride == 1 && args.pixel_stride == args.channels;
  if (!dense || begin >= end || args.channels % kLanes != 0 || args.channels % kVectorBytes == 0)
    return interleave_range(args, 0, args.positions);
  // These channels would not fill their vectors. So the positions at which no tap is padding are
  // treated as a single position with many channels.
  InterleaveTapsArgs all = args;
  all.first += begin;
  all.channels *= end - begin;
  all.output += begin * args.channels * kLaneBytes;
  interleave_range(args, 0, begin);
  interleave_range(all, 0, 1);
  interleave_range(args, end, args.positions);
}

}  // namespace
}  // namespace octavo::kernels
