// The microkernels for unary and binary float functions, quantization and dequantization. `extent`
// says which lanes of a vector are valid: all, or only the first few at the end of a row.
#pragma once

#include "kernels/args/elementwise.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/math.h"

namespace octavo::kernels {
namespace {

constexpr int64_t kPassVectors = 32;

__attribute__((noinline)) inline void exponentials_in_place(F32* values, int64_t count) {
  ReducedExponential reduced[kPassVectors];
  for (int64_t i = 0; i < count; ++i) reduced[i] = reduce_exponential(values[i]);
  for (int64_t i = 0; i < count; ++i) values[i] = reduced[i].value();
}

// Like the exponential, the result goes straight to 0 rather than through subnormal numbers.
__attribute__((noinline)) inline void logistics_in_place(F32* values, int64_t count) {
  ReducedLogistic reduced[kPassVectors];
  for (int64_t i = 0; i < count; ++i) reduced[i] = reduce_logistic(values[i]);
  for (int64_t i = 0; i < count; ++i)
    values[i] = values[i] > ReducedLogistic::kLimit ? F32{} : reduced[i].value();
}

// Computes out = function(in, inner) in several short passes over each block. In a single pass, the
// chain of dependent instructions is longer than the CPU can overlap with the next vectors' chains.
// The first call only records inner's argument, so the compiler drops the rest of it.
OCTAVO_INLINE void map_in_passes(const float* in, float* out, int64_t count,
                                 void (*inner_in_place)(F32*, int64_t), const auto& function) {
  constexpr int64_t kBlock = kPassVectors * kLanes;
  for (; count > 0; count -= kBlock) {
    const int64_t size = min(count, kBlock);
    F32 values[kPassVectors];
    F32* value = values;
    for_each_vector(size, [&](int64_t i, auto extent) OCTAVO_FLAT {
      function(load<F32>(in + i, extent), [&](F32 x) OCTAVO_FLAT { return *value = x; });
      ++value;
    });
    inner_in_place(values, value - values);
    value = values;
    for_each_vector(size, [&](int64_t i, auto extent) OCTAVO_FLAT {
      const F32 result = *value++;
      store(out + i, function(load<F32>(in + i, extent), [=](F32) OCTAVO_FLAT { return result; }),
            extent);
    });
    in += size;
    out += size;
  }
}

inline void unary(const Activation& activation, const float* in, float* out, int64_t count) {
  const auto map = [=](const auto& function) {
    for_each_vector(count, [=](int64_t i, auto extent) {
      store(out + i, function(load<F32>(in + i, extent)), extent);
    });
  };
  const auto map_exp = [=](const auto& function) {
    map_in_passes(in, out, count, exponentials_in_place, function);
  };
  const auto map_logistic = [=](const auto& function) {
    map_in_passes(in, out, count, logistics_in_place, function);
  };
  const F32 alpha = splat(activation.alpha);
  const F32 beta = splat(activation.beta);
  const F32 one = splat(1.0F);
  switch (activation.function) {
    case Unary::kIdentity:
      return map([](F32 x) { return x; });
    case Unary::kAbs:
      return map([](F32 x) { return magnitude(x); });
    case Unary::kClip:
      return map([=](F32 x) { return clamp(x, alpha, beta); });
    case Unary::kElu:
      return map([=](F32 x) { return x < 0.0F ? alpha * (exponential(x) - one) : x; });
    case Unary::kErf:
      return map_exp([](F32 x, auto exp) OCTAVO_FLAT { return error_function(x, exp); });
    case Unary::kExp:
      return map([](F32 x) { return exponential(x); });
    case Unary::kGelu:
      return map_logistic([](F32 x, auto f) OCTAVO_FLAT { return gelu(x, f); });
    case Unary::kGeluTanh:
      return map_logistic([](F32 x, auto f) OCTAVO_FLAT { return gelu_tanh(x, f); });
    case Unary::kHardSigmoid:
      return map([=](F32 x) { return clamp(x * alpha + beta, F32{}, one); });
    case Unary::kHardSwish:
      return map([](F32 x) { return hard_swish(x); });
    case Unary::kLeakyRelu:
      return map([=](F32 x) { return x < 0.0F ? alpha * x : x; });
    case Unary::kMish:
      return map_exp([](F32 x, auto exp) OCTAVO_FLAT { return mish(x, exp); });
    case Unary::kNeg:
      return map([](F32 x) { return -x; });
    case Unary::kApproxGelu:
    case Unary::kApproxGeluTanh:
    case Unary::kApproxSwish:
      return map(approximate_gate(activation.function));
    case Unary::kApproxSigmoid:
      return map([swish = approximate_gate(Unary::kApproxSwish)](F32 x) { return swish.gate(x); });
    case Unary::kReciprocal:
      return map([](F32 x) { return 1.0F / x; });
    case Unary::kSigmoid:
      return map_logistic([](F32 x, auto f) OCTAVO_FLAT { return sigmoid(x, 1, f); });
    case Unary::kSqrt:
      return map([](F32 x) { return square_root(x); });
    case Unary::kSwish:
      return map_logistic([=](F32 x, auto f) OCTAVO_FLAT { return x * sigmoid(x, alpha[0], f); });
    case Unary::kTanh:
      return map_exp([](F32 x, auto exp) OCTAVO_FLAT { return hyperbolic_tangent(x, exp); });
  }
}

inline void binary(const BinaryArgs& args) {
  // A scalar operand is broadcast to one vector, and a mask of 0 keeps the index on that vector.
  float repeated[2][kLanes];
  store(repeated[0], splat(args.a_is_scalar ? *args.a : 0.0F));
  store(repeated[1], splat(args.b_is_scalar ? *args.b : 0.0F));
  const float* left = args.a_is_scalar ? repeated[0] : args.a;
  const float* right = args.b_is_scalar ? repeated[1] : args.b;
  const int64_t left_mask = args.a_is_scalar ? 0 : -1;
  const int64_t right_mask = args.b_is_scalar ? 0 : -1;
  const auto map = [=, out = args.y, count = args.count](const auto& function) {
    for_each_vector(count, [=](int64_t i, auto extent) {
      const auto a = load<F32>(left + (i & left_mask), extent);
      store(out + i, function(a, load<F32>(right + (i & right_mask), extent)), extent);
    });
  };
  // Max and Min propagate NaN from either side. `a <= kInfinity` is false only if `a` is NaN.
  switch (args.function) {
    case Binary::kAdd:
      return map([](F32 a, F32 b) { return a + b; });
    case Binary::kSub:
      return map([](F32 a, F32 b) { return a - b; });
    case Binary::kMul:
      return map([](F32 a, F32 b) { return a * b; });
    case Binary::kDiv:
      return map([](F32 a, F32 b) { return a / b; });
    case Binary::kMax:
      return map([](F32 a, F32 b) { return a <= kInfinity ? max(a, b) : a; });
    case Binary::kMin:
      return map([](F32 a, F32 b) { return a <= kInfinity ? min(a, b) : a; });
    case Binary::kPRelu:
      return map([](F32 a, F32 b) { return a < 0.0F ? a * b : a; });
  }
}

inline void quantize(const float* x, float scale, int32_t zero_point, Element element, std::byte* q,
                     int64_t count) {
  // Flipping the top bit of a uint8 gives the int8 that is 128 less.
  const uint8_t flip = element == Element::kInt8 ? 128 : 0;
  const auto low = static_cast<float>(-flip - zero_point);
  const UInt8Rounder bytes(low, low + 255, zero_point + flip);
  int64_t done = 0;
  for (; done + kVectorBytes <= count; done += kVectorBytes) {
    F32 scaled[4];
    for (int64_t v = 0; v < 4; ++v) scaled[v] = load<F32>(x + done + v * kLanes) / scale;
    store(q + done, bytes(scaled) ^ flip);
  }
  for_each_vector(count - done, [=](int64_t i, auto extent) {
    const F32 scaled = load<F32>(x + done + i, extent) / scale;
    store_bytes(q + done + i,
                round_to_byte(scaled, splat(low), splat(low + 255), splat(zero_point)), extent);
  });
}

inline void dequantize(const std::byte* q, Element element, float scale, int32_t zero_point,
                       float* y, int64_t count) {
  // Flipping the top bit of an int8 gives the uint8 that is 128 greater.
  const int32_t flip = element == Element::kInt8 ? 128 : 0;
  for_each_vector(count, [=](int64_t i, auto extent) {
    store(y + i, to_float((load_bytes(q + i, extent) ^ flip) - (zero_point + flip)) * scale,
          extent);
  });
}

}  // namespace
}  // namespace octavo::kernels
