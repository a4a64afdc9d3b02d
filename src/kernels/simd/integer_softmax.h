// A softmax whose exponentials are computed in int16, twice as many to a vector as in float. It
// leaves them unnormalized, so that a product with them can be divided by their sum afterwards, as
// in Dao 2023, "FlashAttention-2". IntegerSoftmaxArgs states the contract.
//
// A score's distance below its row's maximum is written as n + f octaves (halvings of the weight),
// with a whole n and a fraction f. A cubic gives 2^-f, and a shift divides that by 2^n.
#pragma once

#include "kernels/args/reduce.h"
#include "kernels/simd/affine.h"
#include "kernels/simd/dot.h"
#include "kernels/simd/rows.h"

namespace octavo::kernels {
namespace {

// Returns a * b / 2^15, rounded (pmulhrsw). They must not both be -2^15.
OCTAVO_INLINE I16 multiply_fractions(I16 a, I16 b) {
#if defined(OCTAVO_X86)
  return bits_as<I16>(OCTAVO_X86(mulhrs_epi16)(native(a), native(b)));
#elif defined(OCTAVO_NEON)
  return vqrdmulhq_s16(a, b);
#else
  for (int i = 0; i < 2 * kLanes; ++i) a[i] = static_cast<int16_t>((a[i] * b[i] + 0x4000) >> 15);
  return a;
#endif
}

// Returns x / 2^n, rounded, for x >= 0 and n from 0 to 15.
OCTAVO_INLINE I16 halve(I16 x, U16 n) {
#if defined(OCTAVO_AVX2)
  // AVX2 has no per-lane int16 shift, so this multiplies by 2^(15 - n), looked up byte by byte.
  // For n = 0 that wraps to -2^15, which the absolute value undoes.
  constexpr uint64_t kBits = 0x0102040810204080;
  using U64 = uint64_t __attribute__((vector_size(kVectorBytes)));
  const Native power = _mm256_shuffle_epi8(native(U64{0, kBits, 0, kBits}), native(n * 257 ^ 2048));
  return bits_as<I16>(_mm256_abs_epi16(native(multiply_fractions(x, bits_as<I16>(power)))));
#else
  return bits_as<I16>(((bits_as<U16>(x) * 2 >> n) + 1) >> 1);
#endif
}

// Returns about 2^15 * 2^-distance, for distances in fixed-point octaves. The cubic is the minimax
// fit, but lowered near f = 1 so that the greatest distance gives 0.
OCTAVO_INLINE I16 weights_at(I16 distances) {
  const I16 f = bits_as<I16>(bits_as<U16>(distances) << (15 - kOctaveBits)) & INT16_MAX;
  I16 power = multiply_fractions(f, int16_t{-1286} - I16{}) + 7539;
  power = multiply_fractions(f, power) - 22643;
  return halve(multiply_fractions(f, power) + 32766, bits_as<U16>(distances) >> kOctaveBits);
}

OCTAVO_INLINE I32 within(Whole /*extent*/, I32 value, I32 /*other*/) { return value; }
OCTAVO_INLINE I32 within(Part part, I32 value, I32 other) {
  return bits_as<I32>(within(part, bits_as<F32>(value), bits_as<F32>(other)));
}

// Scores in fixed point, whose distances need only a shift.
struct FixedPointScores {
  using Vector = I32;
  static constexpr int32_t kLowest = INT32_MIN;
  const IntegerSoftmaxArgs& args;
  int64_t row;

  template <class Extent>
  OCTAVO_INLINE I32 at(int64_t i, Extent extent) const {
    return load<I32>(args.scores.first + row * args.scores.stride + i * kLaneBytes, extent);
  }
  OCTAVO_INLINE I32 distances(I32 peak, I32 scores) const { return (peak - scores) >> args.shift; }
};

// Any other scores, which are scaled, biased and masked in float.
struct RealScores {
  using Vector = F32;
  static constexpr float kLowest = -kInfinity;
  const IntegerSoftmaxArgs& args;
  int64_t row;

  template <class Extent>
  OCTAVO_INLINE F32 at(int64_t i, Extent extent) const {
    const I32 bits = FixedPointScores{args, row}.at(i, extent);
    F32 value = args.scores.element == Element::kFloat ? bits_as<F32>(bits) : to_float(bits);
    value *= args.scale;
    if (args.bias != nullptr)
      value += load<F32>(args.bias + row * args.bias_stride + i * kLaneBytes, extent);
    if (args.mask == nullptr) return value;
    return load_bytes(args.mask + row * args.mask_stride + i, extent) != 0 ? splat(args.fill)
                                                                           : value;
  }
  static OCTAVO_INLINE I32 distances(F32 peak, F32 scores) {
    const F32 units = min((peak - scores) * (1.44269504F * (1 << kOctaveBits)), splat(32767.0F));
    return bits_as<I32>(units + kRounder) & INT16_MAX;
  }
};

// Folds the lanes of a vector into one, in any order.
template <class V, class Fold>
OCTAVO_INLINE auto fold_lanes(V vector, const Fold& fold) {
  I32 v = bits_as<I32>(vector);
  const auto with = [&](I32 other) { v = bits_as<I32>(fold(bits_as<V>(v), bits_as<V>(other))); };
#if defined(OCTAVO_AVX512)
  with(__builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7));
  with(__builtin_shufflevector(v, v, 4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11));
  with(__builtin_shufflevector(v, v, 2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13));
  with(__builtin_shufflevector(v, v, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14));
#elif defined(OCTAVO_AVX2)
  with(__builtin_shufflevector(v, v, 4, 5, 6, 7, 0, 1, 2, 3));
  with(__builtin_shufflevector(v, v, 2, 3, 0, 1, 6, 7, 4, 5));
  with(__builtin_shufflevector(v, v, 1, 0, 3, 2, 5, 4, 7, 6));
#else
  with(__builtin_shufflevector(v, v, 2, 3, 0, 1));
  with(__builtin_shufflevector(v, v, 1, 0, 3, 2));
#endif
  return bits_as<V>(v)[0];
}

template <class Scores, class V = typename Scores::Vector>
OCTAVO_INLINE auto peak_of(const Scores& scores, int64_t count) {
  const auto greater = [](V a, V b) { return a > b ? a : b; };
  V peak = splat(Scores::kLowest);
  int64_t i = 0;
  V second = peak;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    peak = greater(scores.at(i, Whole{}), peak);
    second = greater(scores.at(i + kLanes, Whole{}), second);
  }
  peak = greater(second, peak);
  for_each_vector(count - i, [&](int64_t at, auto extent) OCTAVO_FLAT {
    peak = greater(within(extent, scores.at(i + at, extent), peak), peak);
  });
  return fold_lanes(peak, greater);
}

// Writes a row's weights, and returns their sum.
template <class Scores, class V>
OCTAVO_INLINE int32_t write_weights(const Scores& scores, int64_t count, V peak, std::byte* to) {
  const I32 far = splat(int32_t{INT16_MAX});
  const auto distances = [&](int64_t i, auto extent) OCTAVO_FLAT {
    return within(extent, scores.distances(peak, scores.at(i, extent)), far);
  };
  I32 totals{};
  const auto write = [&](int64_t i, I32 first, I32 second) OCTAVO_FLAT {
    const I16 weights = weights_at(pack_int16(first, second));
    store(to + 2 * i, weights);
    totals += int16_sums(bits_as<U16>(weights));
  };
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes)
    write(i, distances(i, Whole{}), distances(i + kLanes, Whole{}));
  if (const int64_t rest = count - i; rest > 0) {
    write(i, distances(i, Part{min(rest, kLanes)}),
          rest > kLanes ? distances(i + kLanes, Part{rest - kLanes}) : far);
  }
  return fold_lanes(totals, [](I32 a, I32 b) { return a + b; });
}

// Each stage takes all the rows, so that one row's reduction does not hold up the next stage.
template <class Scores>
void integer_softmax_of(const IntegerSoftmaxArgs& shared) {
  const IntegerSoftmaxArgs args = shared;
  using Peak = decltype(+Scores::kLowest);
  for (int64_t r = 0; r < args.rows; ++r)
    store(&args.factors[r].offset, Peak{peak_of(Scores{args, r}, args.count)});
  for (int64_t r = 0; r < args.rows; ++r) {
    const auto peak = splat(load<Peak>(&args.factors[r].offset));
    const int32_t total =
        write_weights(Scores{args, r}, args.count, peak, args.weights + r * args.weights_stride);
    args.factors[r] = {0, static_cast<float>(total)};
  }
}

inline void integer_softmax(const IntegerSoftmaxArgs& args) {
  args.shift >= 0 ? integer_softmax_of<FixedPointScores>(args)
                  : integer_softmax_of<RealScores>(args);
  const int64_t count = args.count;
  const auto limit = static_cast<float>(args.max_total - count);  // Rounding may add to the sum.
  for (int64_t r = 0; r < args.rows; ++r) {
    float total = args.factors[r].scale;
    if (total > limit) {
      const auto fraction = static_cast<int16_t>(32767 * limit / total);
      std::byte* row = args.weights + r * args.weights_stride;
      for (int64_t at = 0; at < 2 * count; at += kVectorBytes)
        store(row + at, multiply_fractions(load<I16>(row + at), fraction - I16{}));
      total *= static_cast<float>(fraction) / 32768;
    }
    args.factors[r].scale = total > 0 ? 1 / total : args.empty_scale;
  }
}

}  // namespace
}  // namespace octavo::kernels
