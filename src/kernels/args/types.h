// The types that the arguments of all microkernels share. Strides and offsets are in bytes, unless
// an argument's comment says otherwise.
#pragma once

#include <cstddef>
#include <cstdint>

namespace octavo::kernels {

// A SIMD lane has 32 bits on every instruction set, and the widest vector has 16 lanes.
inline constexpr int64_t kLaneBytes = 4;
inline constexpr int64_t kMaxLanes = 16;

// An accumulator is a float, or an int32 that wraps on overflow.
inline constexpr int64_t kAccumulatorBytes = 4;

enum class Element : uint8_t { kFloat, kUInt8, kInt8, kInt16, kInt32 };

constexpr int64_t bytes_of(Element type) {
  return type == Element::kUInt8 || type == Element::kInt8 ? 1 : type == Element::kInt16 ? 2 : 4;
}

// The dot product that adds one lane of inputs times one lane of weights to an accumulator.
enum class Dot : uint8_t {
  kFloat,
  kInt16,         // Two int16 inputs by two int16 weights.
  kInt8,          // Four uint8 inputs by four int8 weights.
  kInt8Headroom,  // As kInt8, for weights that have headroom (kernels/gemm/headroom.h).
};

// The range that floats are clamped to. NaN stays NaN.
struct Bounds {
  float low = -__builtin_inff();
  float high = __builtin_inff();
};

}  // namespace octavo::kernels
