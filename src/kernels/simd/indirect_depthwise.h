// Integer depthwise convolution that reads its input in place, through a pointer for each tap
// (Dukhan 2019, "The Indirect Convolution Algorithm"). It takes a vector of bytes, and so four
// vectors of channels, at a time. args/conv.h has the contract.
//
// The bytes under two taps are zipped, and multiplied by each of the weights' two digits. Those are
// so small that a whole window is accumulated in int16. This takes as many multiplications as
// int16 operands would, and saves widening the inputs.
#pragma once

#include "kernels/args/conv.h"
#include "kernels/simd/dot.h"
#include "kernels/simd/epilogue.h"

namespace octavo::kernels {
namespace {

template <int kPixels>
OCTAVO_INLINE void indirect_depthwise_tile(const IndirectDepthwiseArgs& args,
                                           const std::byte* const* taps, int64_t channel,
                                           const std::byte* weights, std::byte* to) {
  // The accumulators of the low and the high digits, for the first and then the second zip.
  U16 narrow[kPixels][4];
  for_each_of_four([&](int64_t v) OCTAVO_FLAT {
    for (U16(&pixel)[4] : narrow) pixel[v] = load<U16>(weights + v * kVectorBytes);
  });
  const std::byte* const* const end = taps + 2 * args.pairs;
  do {
    weights += 4 * kVectorBytes;
#pragma GCC unroll 2
    for (int64_t p = 0; p < kPixels; ++p) {
      const std::byte* const* pair = taps + p * args.advance;
      const Zipped x = zip_bytes(load<U8>(pair[0] + channel), load<U8>(pair[1] + channel));
      for_each_of_four([&](int64_t v) OCTAVO_FLAT {
        const auto pairs = bits_as<I32>(v < 2 ? x.low : x.high);
        narrow[p][v] =
            accumulate(narrow[p][v], pair_products(pairs, load<I32>(weights + v * kVectorBytes)));
      });
    }
  } while ((taps += 2) != end);
  const std::byte* const bias = opaque(args.bias + channel * kAccumulatorBytes);
  to += channel * kAccumulatorBytes;
#pragma GCC unroll 2
  for (int64_t p = 0; p < kPixels; ++p, to += args.accumulator_stride) {
    I32 acc[4];
    for_each_of_four([&](int64_t v) OCTAVO_FLAT {
      const Zipped sums = zip_int16(bits_as<U8>(narrow[p][v & 2]), bits_as<U8>(narrow[p][v | 1]));
      acc[v] = int16_products(bits_as<I32>(v % 2 == 0 ? sums.low : sums.high),
                              splat(int32_t{kDigitBase << 16 | 1}));
    });
    after_zip(acc);
    to = opaque(to);
    for_each_of_four([&](int64_t v) OCTAVO_FLAT {
      store(to + v * kVectorBytes, bits_as<U32>(acc[v]) + load<U32>(bias + v * kVectorBytes));
    });
  }
}

inline void indirect_depthwise(const IndirectDepthwiseArgs& shared) {
  const IndirectDepthwiseArgs args = shared;  // Stores through std::byte cannot alias a local.
  const auto all_channels = [&]<int kPixels>(int64_t pixel) OCTAVO_FLAT {
    const std::byte* weights = args.weights;
    const std::byte* const* const taps = opaque(args.taps + pixel * args.advance);
    std::byte* const to = opaque(args.accumulators + pixel * args.accumulator_stride);
    for (int64_t c = 0; c < args.channels; c += kVectorBytes) {
      indirect_depthwise_tile<kPixels>(args, taps, min(c, args.channels - kVectorBytes), weights,
                                       to);
      weights += (args.pairs + 1) * 4 * kVectorBytes;
    }
  };
  int64_t pixel = 0;
  for (; pixel + 2 <= args.pixels; pixel += 2) all_channels.template operator()<2>(pixel);
  if (pixel < args.pixels) all_channels.template operator()<1>(pixel);
}

}  // namespace
}  // namespace octavo::kernels
