// Transcendental functions, mostly accurate to a few units in the last place of the result, or of 1
// where the result is smaller. erf and GELU rest on formulas with an absolute error of 1.5e-7, and
// ApproximateGate is coarser. They use no fused multiply-add and no approximate instruction, so
// that every CPU gives the same bits.
#pragma once

#include "kernels/args/elementwise.h"
#include "kernels/simd/vec.h"

namespace octavo::kernels {
namespace {

constexpr int32_t kSignBit = INT32_MIN;
constexpr float kLog2E = 1.44269504F;

OCTAVO_INLINE F32 magnitude(F32 x) { return bits_as<F32>(bits_as<I32>(x) & ~kSignBit); }

OCTAVO_INLINE F32 with_sign_of(F32 sign, F32 positive) {
  return bits_as<F32>(bits_as<I32>(positive) | (bits_as<I32>(sign) & kSignBit));
}

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
OCTAVO_INLINE F32 polynomial(F32 x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return c0 + x * polynomial(x, rest...);
  }
}

// e^x after range reduction: it is 2 e^r times `power`, with r small.
struct ReducedExponential {
  F32 r;
  F32 power;

  // The polynomial is Taylor's series of 2 e^r.
  OCTAVO_INLINE F32 value() const {
    return polynomial(r, 2.0F, 2.0F, 1.0F, 1.0F / 3, 1.0F / 12, 1.0F / 60, 1.0F / 360) * power;
  }
};

// Results under 2^-100 are 0. That keeps subnormal numbers, which are slow, out of what follows.
OCTAVO_INLINE ReducedExponential reduce_exponential(F32 x) {
  constexpr float kLowest = -69.3F;
  // x = n ln 2 + r, with ln 2 in two parts so that n times the first is exact.
  const F32 bounded = clamp(x, splat(kLowest), splat(89.0F));
  const F32 rounded = bounded * kLog2E + kRounder;
  const F32 n = rounded - kRounder;
  const F32 r = (bounded - n * 0.693359375F) + n * 2.12194440e-4F;
  // The power is 2^(n - 1), since 2^n may overflow where the result does not.
  const F32 power = bits_as<F32>((bits_as<U32>(rounded) + 126U) << 23);
  return {r, x < kLowest ? F32{} : power};
}

OCTAVO_INLINE F32 exponential(F32 x) { return reduce_exponential(x).value(); }

// The logistic function 1 / (1 + 2^y) after range reduction: y = n + f, with n whole and |f| <=
// 1/2.
struct ReducedLogistic {
  static constexpr float kLimit = 100;

  // 2^f is (even + odd) / (even - odd), its [3/3] Pade approximant, so one division does for both.
  OCTAVO_INLINE F32 value() const {
    const F32 square = f * f;
    const F32 even = square + 20.8136898F;
    const F32 odd = f * (7.21347520F + square * 0.0577622650F);
    return (even - odd) / (even - odd + bits_as<F32>(bits_as<U32>(even + odd) + n_as_exponent));
  }

  F32 f;
  U32 n_as_exponent;
};

OCTAVO_INLINE ReducedLogistic reduce_logistic(F32 y) {
  const F32 bounded = clamp(y, splat(-ReducedLogistic::kLimit), splat(ReducedLogistic::kLimit));
  const F32 rounded = bounded + kRounder;
  return {bounded - (rounded - kRounder), bits_as<U32>(rounded) << 23};
}

// The functions below call `exp` or `logistic` exactly once, for e^x or 1 / (1 + 2^y). So
// map_in_passes() in elementwise.h can compute that in passes of its own.
OCTAVO_INLINE F32 sigmoid(F32 x, float alpha, const auto& logistic) {
  return logistic(x * (alpha * -kLog2E));
}

OCTAVO_INLINE F32 hyperbolic_tangent(F32 x, const auto& exp) {
  const F32 size = magnitude(x);
  const F32 e = exp(-2.0F * size);
  const F32 series = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return size < 0.25F ? series : with_sign_of(x, (1.0F - e) / (1.0F + e));
}

// Abramowitz and Stegun, formula 7.1.26, and Taylor's series near 0.
OCTAVO_INLINE F32 error_function(F32 x, const auto& exp) {
  const F32 size = magnitude(x);
  const F32 t = 1.0F / (1.0F + 0.3275911F * size);
  const F32 tail =
      t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
      exp(-size * size);
  const F32 series = 1.12837917F * x * polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42);
  return size < 0.25F ? series : with_sign_of(x, 1.0F - tail);
}

// The odd polynomial is a weighted minimax fit to the logit of the normal distribution function, in
// base 2. It keeps falling beyond the fit's range of |x| <= 7, so x needs no clamping.
OCTAVO_INLINE F32 gelu(F32 x, const auto& logistic) {
  return x *
         logistic(x * polynomial(x * x, -2.30220167F, -0.104853846F, 1.07742003e-4F, 1.55420984e-4F,
                                 -1.08587072e-5F, 3.45068452e-7F, -4.23983837e-9F));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
OCTAVO_INLINE F32 gelu_tanh(F32 x, const auto& logistic) {
  return x * sigmoid(x + 0.044715F * x * x * x, 1.59576912F, logistic);
}

OCTAVO_INLINE F32 hard_swish(F32 x) {
  // The gate is clamped to [0, 1] by comparing its bits as integers. A NaN survives in `x`.
  const I32 gate = bits_as<I32>(min_with_positive(x * (1.0F / 6) + 0.5F, splat(1.0F)));
  return x * bits_as<F32>(gate > 0 ? gate : 0);
}

// Approximates GELU or Swish, which are x gate(x), in a third of the operations. The gate is the
// minimax fit 1/2 + x (c + P(x^2) / Q(x^2)) for |x| up to `limit`, and constant beyond that. The
// result for NaN is unspecified.
struct ApproximateGate {
  float limit;
  float c;
  float p[2];
  float q[2];

  OCTAVO_INLINE F32 gate(F32 x) const {
    const F32 t = min_with_positive(max_with_negative(x, splat(-limit)), splat(limit));
    const F32 square = t * t;
    return t * ((p[0] + square * p[1]) / (q[0] + square * (q[1] + square)) + c) + 0.5F;
  }
  OCTAVO_INLINE F32 operator()(F32 x) const {
    return max_with_negative(x, splat(-limit)) * gate(x);
  }
};

OCTAVO_INLINE ApproximateGate approximate_gate(Unary function) {
  if (function == Unary::kApproxSwish)
    return {10.0F, 0.0129545235F, {300.019778F, 6.26688882F}, {1265.91689F, 137.511359F}};
  if (function == Unary::kApproxGelu)
    return {3.6F, 0.0518665457F, {6.30155055F, 1.41178235F}, {18.1845422F, 7.45081555F}};
  return {3.6F, 0.0516842108F, {6.80728551F, 1.41327866F}, {19.6291305F, 7.75636979F}};
}

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2).
OCTAVO_INLINE F32 mish(F32 x, const auto& exp) {
  const F32 e = exp(min(splat(20.0F), x));
  const F32 n = e * (e + 2.0F);
  return x * (n / (n + 2.0F));
}

}  // namespace
}  // namespace octavo::kernels
