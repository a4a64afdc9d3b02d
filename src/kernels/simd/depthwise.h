// Integer depthwise convolution, one row of outputs at a time, with a channel in each 32-bit lane.
// interleave_taps() first packs the pixels under two or four taps (positions of the window) into
// each lane, so that depthwise() covers them with one dot product.
// args/conv.h has the contracts.
#pragma once

#include "kernels/args/conv.h"
#include "kernels/simd/dot.h"
#include "kernels/simd/epilogue.h"

namespace octavo::kernels {
namespace {

// Convolves kPixels adjacent pixels, for one vector of channels.
template <class D, int kPixels>
OCTAVO_INLINE void depthwise_tile(const DepthwiseArgs& args, const std::byte* inputs,
                                  const std::byte* weights, I32 bias, std::byte* out) {
  I32 acc[kDepthwiseTile] = {bias, bias, bias, bias, bias, bias, bias, bias};
  const int64_t* offset = args.offsets;
  do {
    const auto weight = load<I32>(weights);
    const std::byte* const x = opaque(inputs + *offset);
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p)
      acc[p] = D::add(acc[p], load<I32>(x + p * kVectorBytes), weight);
    weights += kVectorBytes;
  } while (++offset != args.offsets + args.tap_count);
#pragma GCC unroll 8
  for (int p = 0; p < kPixels; ++p) store(out + p * args.accumulator_stride, acc[p]);
}

template <class D>
void depthwise_row(const DepthwiseArgs& shared) {
  const DepthwiseArgs args = shared;  // Stores through std::byte cannot alias a local.
  const std::byte* inputs = args.inputs;
  const std::byte* weights = args.weights;
  for (int64_t at = 0; at < args.channels * kAccumulatorBytes; at += kVectorBytes) {
    const auto bias = load<I32>(args.bias + at);
    const auto tile = [&]<int kPixels>(int64_t first) OCTAVO_FLAT {
      depthwise_tile<D, kPixels>(args, inputs + first * kVectorBytes, weights, bias,
                                 args.accumulators + first * args.accumulator_stride + at);
    };
    int64_t first = 0;
    for (; first + 8 <= args.pixels; first += 8) tile.template operator()<8>(first);
    // The rest takes a tile of 7 or 4 pixels, which suits the common widths of 7, 14 and 28.
    if (args.pixels - first > 4) {
      tile.template operator()<7>(first);
    } else if (first < args.pixels) {
      tile.template operator()<4>(first);
    }
    inputs += args.plane_stride;
    weights += args.tap_count * kVectorBytes;
  }
}

inline void depthwise(const DepthwiseArgs& args) {
  if constexpr (kHasInt8Dot) {
    if (args.dot == Dot::kInt8) return depthwise_row<Int8Dot>(args);
  }
  depthwise_row<Int16Dot>(args);
}

// Makes four vectors of lanes from one vector of bytes of each tap.
OCTAVO_INLINE void interleave_bytes(const U8 (&taps)[2], U8 (&lanes)[4]) {
  const Zipped pairs = zip_bytes(taps[0], taps[1]);
  const Zipped low = zip_bytes(pairs.low, U8{});
  const Zipped high = zip_bytes(pairs.high, U8{});
  lanes[0] = low.low;
  lanes[1] = low.high;
  lanes[2] = high.low;
  lanes[3] = high.high;
}
OCTAVO_INLINE void interleave_bytes(const U8 (&taps)[4], U8 (&lanes)[4]) {
  interleave(taps[0], taps[1], taps[2], taps[3], lanes);
}

template <int kTaps>
void interleave_row(const InterleaveTapsArgs args) {
  const int64_t whole = args.channels / kVectorBytes * kVectorBytes;
  const int64_t rest = args.channels - whole;
  const int64_t readable = args.may_overread ? kVectorBytes : rest;
  for (int64_t p = 0; p < args.positions; ++p) {
    const std::byte* pixels[kTaps];
#pragma GCC unroll 4
    for (int t = 0; t < kTaps; ++t) {
      const int64_t x = args.first + p * args.stride + t * args.shift;
      const bool inside = static_cast<uint64_t>(x) < static_cast<uint64_t>(args.widths[t]);
      pixels[t] = inside ? args.rows[t] + x * args.pixel_stride : args.padding;
    }
    std::byte* to = args.output + p * kVectorBytes;
    const auto interleave_channels = [&](int64_t c, int64_t loaded, int64_t count) OCTAVO_FLAT {
      U8 taps[kTaps];
      U8 lanes[4];
#pragma GCC unroll 4
      for (int t = 0; t < kTaps; ++t) taps[t] = load_for_zip(pixels[t] + c, loaded);
      interleave_bytes(taps, lanes);
      for_each_of_four([&](int64_t v) OCTAVO_FLAT {
        if (v * kLanes < count) store(to + v * args.plane_stride, lanes[v]);
      });
      to += 4 * args.plane_stride;
    };
    for (int64_t c = 0; c < whole; c += kVectorBytes)
      interleave_channels(c, kVectorBytes, kVectorBytes);
    if (rest > 0) interleave_channels(whole, readable, rest);
  }
}

inline void interleave_taps(const InterleaveTapsArgs& args) {
  args.dot == Dot::kInt16 ? interleave_row<2>(args) : interleave_row<4>(args);
}

}  // namespace
}  // namespace octavo::kernels
