// Loops over the elements of tensors of any type, for the operators' reference implementations.
#pragma once

#include <array>
#include <cstring>
#include <initializer_list>

#include "base/function_ref.h"
#include "ops/operands.h"

namespace octavo::ops {

// Infers an operator with one input, whose element type is among `kinds`, and whose output is of
// the same type and shape.
void infer_same(InferContext& c, Kinds kinds);

// Sets output 0 to `function` of each element of input 0. In the second form, integers go through
// `exact` instead, since a double cannot hold every int64.
void map_elements(RunContext& c, FunctionRef<double(double)> function);
void map_elements(RunContext& c, FunctionRef<double(double)> function,
                  FunctionRef<int64_t(int64_t)> exact);

// Consecutive elements of a broadcast result. Element `first + i` reads operand k at `at(k, i)`.
struct BroadcastRow {
  static constexpr size_t kMaxOperands = 3;
  int64_t at(size_t operand, int64_t i) const { return offsets[operand] + i * strides[operand]; }

  int64_t first = 0;
  int64_t count = 1;
  std::array<int64_t, kMaxOperands> offsets{};
  std::array<int64_t, kMaxOperands> strides{};
};

// `operands` are the shapes that broadcast to `shape`. Visits all of `shape` in rows that are as
// long as the operands' strides allow.
void for_each_row(const Shape& shape, std::initializer_list<Shape> operands,
                  FunctionRef<void(BroadcastRow)> visit);

// memcpy, with inline fast paths for single elements of 1, 4 and 8 bytes.
inline void copy_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else if (bytes == 1) {
    *to = *from;
  } else if (bytes > 0) {
    std::memcpy(to, from, bytes);
  }
}

// A tensor of `shape` whose every element is the first of `value`.
Tensor filled(const Shape& shape, const Tensor& value);

// The slices of `source` at `positions` along `axis`. A negative position gives a slice filled with
// `fill`, or with 0 if that is null.
Tensor take(const Tensor& source, int64_t axis, const Ints& positions, const Tensor& fill = {});

// Returns sort keys: integers in the same order as the elements, with NaN above everything.
Ints order_keys(const Tensor& tensor);

// Two's-complement arithmetic, where plain signed overflow would be undefined.
constexpr int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_neg(int64_t a) { return wrapping_mul(a, -1); }

// The maximum and the minimum of two numbers, which are NaN if either number is.
template <class T>
constexpr T max_or_nan(T a, T b) {
  return a >= b || a != a ? a : b;  // NOLINT(misc-redundant-expression): tests for NaN.
}
template <class T>
constexpr T min_or_nan(T a, T b) {
  return a <= b || a != a ? a : b;  // NOLINT(misc-redundant-expression): tests for NaN.
}

}  // namespace octavo::ops
