// Headroom: the bounds on int8 weights under which their products with any uint8 inputs can be
// accumulated in int16. That is faster on CPUs that have no int8 dot product instruction. The
// quantizer keeps weights within these bounds, and int16_accumulation.h exploits them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace octavo::kernels {

// A pair of adjacent weights has headroom if its positive members add up to at most kHeadroom, and
// its negative ones to at least -kHeadroom. The sum of its two products then fits int16.
inline constexpr int kHeadroom = 128;

constexpr bool has_headroom(int a, int b) {
  return std::max(a, 0) + std::max(b, 0) <= kHeadroom &&
         std::min(a, 0) + std::min(b, 0) >= -kHeadroom;
}

// Whether weights 0 and 1 have headroom, and weights 2 and 3, and so on.
constexpr bool has_headroom(std::span<const int8_t> weights) {
  for (size_t i = 0; i + 1 < weights.size(); i += 2) {
    if (!has_headroom(weights[i], weights[i + 1])) return false;
  }
  return true;
}

// A K group is the weights of four successive input channels, which are two pairs. The accumulation
// depth, which recipes call `span`, is how many K groups are accumulated in int16 before the result
// is widened. The weights of each tap (one position of a convolution's window) are cut into blocks
// of that many K groups; the last may be short. The first pairs of a block's K groups share one
// int16 accumulator, and the second pairs another. At a depth over 1, the L1 norm of an
// accumulator's weights must also be at most kMaxAccumulatorNorm. It then has under 2^16 possible
// values, and a starting offset brings them all into range.
inline constexpr int64_t kHeadroomKr = 4;
inline constexpr int kMaxAccumulatorNorm = 256;

// The depths that are of use. A depth of 2 widens too often to gain anything.
inline constexpr std::array kAccumulationDepths = {1, 4, 8};

// Returns which of its tap's int16 accumulators the weight of an input channel goes to.
constexpr int64_t int16_accumulator_of(int64_t channel, int64_t depth) {
  return channel / (kHeadroomKr * depth) * 2 + channel / 2 % 2;
}

// Returns the fraction of a product's time that this depth saves on AVX2, against a depth of 1. It
// is rounded to a multiple of 0.01, and does not depend on the CPU that asks.
double time_saved_at_depth(int depth);

}  // namespace octavo::kernels
