#include "ops/elementwise/binary.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

std::optional<Dims> broadcast_inputs(const InferContext& c) {
  Dims dims;
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (!c.type(i).has_rank()) return std::nullopt;
    dims = broadcast(dims, *c.type(i).dims);
  }
  return dims;
}

void infer_many(InferContext& c, Kinds kinds) {
  c.expect_inputs(std::max<size_t>(c.input_count(), 1), kAnyCount);
  expect_kind(c, 0, kinds);
  for (size_t i = 1; i < c.input_count(); ++i) expect_same_dtype(c, i, 0);
  c.set(0, {c.type(0).dtype, broadcast_inputs(c)});
}

void infer_pair(InferContext& c, Kinds kinds) {
  c.expect_inputs(2, 2);
  infer_many(c, kinds);
}

void infer_comparison(InferContext& c) {
  infer_pair(c, Kinds::kAny);
  c.set(0, {DType::kBool, broadcast_inputs(c)});
}

Dim broadcast_element(const Dims& elements, size_t i) {
  return elements[elements.size() == 1 ? 0 : i];
}

// Also tracks the symbolic elements, for arithmetic on shapes.
void infer_arithmetic(InferContext& c, Dim (*combine)(Dim, Dim)) {
  infer_pair(c, Kinds::kNumbers);
  const DType dtype = c.type(0).dtype;
  if (dtype != DType::kInt64 && dtype != DType::kInt32) return;
  const std::optional<Dims> a = c.elements(0);
  const std::optional<Dims> b = c.elements(1);
  if (!a || !b) return;
  Dims result(a->size() == 1 ? b->size() : a->size());
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = combine(broadcast_element(*a, i), broadcast_element(*b, i));
  }
  c.set_elements(0, std::move(result));
}

// The part of combine_as() that is the same for every function, so that it is compiled only once.
using RowFunction = FunctionRef<void(BroadcastRow, const void* a, const void* b, void* result)>;
[[gnu::noinline]] Tensor combine_rows(const Tensor& a, const Tensor& b, DType operand_type,
                                      DType result_type, RowFunction function) {
  const Tensor left = cast(a, operand_type);
  const Tensor right = cast(b, operand_type);
  Tensor result(result_type, *to_numbers(broadcast(to_dims(a.shape()), to_dims(b.shape()))));
  for_each_row(result.shape(), {a.shape(), b.shape()}, [&](BroadcastRow row) {
    function(row, left.bytes(), right.bytes(), result.bytes());
  });
  return result;
}

template <class T, class Function>
Tensor combine_as(const Tensor& a, const Tensor& b, const Function& function) {
  using Result = decltype(function(T{}, T{}));
  const auto apply = [=](BroadcastRow row, const void* x, const void* y, void* out) {
    for (int64_t i = 0; i < row.count; ++i) {
      static_cast<Result*>(out)[row.first + i] =
          function(static_cast<const T*>(x)[row.at(0, i)], static_cast<const T*>(y)[row.at(1, i)]);
    }
  };
  return combine_rows(a, b, dtype_of<T>(), dtype_of<Result>(), apply);
}

// Applies a function in the narrowest of float, double, int64 and uint64 that holds the operands.
template <class Real, class Whole>
Tensor combine(const Tensor& a, const Tensor& b, const Real& real, const Whole& whole) {
  if (a.dtype() == DType::kFloat64) return combine_as<double>(a, b, real);
  if (is_float(a.dtype())) return combine_as<float>(a, b, real);
  if (a.dtype() == DType::kUInt64) return combine_as<uint64_t>(a, b, whole);
  return combine_as<int64_t>(a, b, whole);
}

// Combines all the inputs, from left to right.
template <class Real, class Whole>
void run_all(RunContext& c, const Real& real, const Whole& whole) {
  Tensor result = c.input(0);
  for (size_t i = 1; i < c.input_count(); ++i) result = combine(result, c.input(i), real, whole);
  c.set(0, cast(result, c.output_dtype(0)));
}

template <class Function>
void run_all(RunContext& c, const Function& function) {
  run_all(c, function, function);
}

template <class T, class Function>
void run_as(RunContext& c, const Function& function) {
  c.set(0, cast(combine_as<T>(c.input(0), c.input(1), function), c.output_dtype(0)));
}

// A function of the operands' bits, so that signed integers wrap.
template <class Function>
struct Wrapping {
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(Function{}(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
  }
};

template <class T>
T quotient(T a, T b) {
  if (b == 0) fail("an integer is divided by zero");
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return wrapping_neg(a);
  }
  return a / b;
}

// The remainder, with the sign of `a`, or with that of `b` if `floored`.
template <class T>
T modulo(T a, T b, bool floored) {
  if constexpr (std::is_floating_point_v<T>) {
    const T rest = std::fmod(a, b);
    if (floored && rest == 0) return std::copysign(T{0}, b);
    return floored && (rest < 0) != (b < 0) ? rest + b : rest;
  } else {
    const T rest = a - static_cast<T>(wrapping_mul(quotient(a, b), b));
    return floored && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
  }
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return exponent % 2 == 0 && base == -1 ? 1 : quotient<int64_t>(1, base);
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_mul(base, base)) {
    if (exponent % 2 == 1) result = wrapping_mul(result, base);
  }
  return result;
}

bool both_known(Dim a, Dim b) { return a.known() && b.known(); }

}  // namespace

void Add::infer(InferContext& c) const {
  infer_arithmetic(c, [](Dim a, Dim b) {
    return both_known(a, b) ? Dim(wrapping_add(a.value(), b.value())) : a + b;
  });
}
void Add::run(RunContext& c) const { run_all(c, std::plus(), Wrapping<std::plus<>>()); }

void Sub::infer(InferContext& c) const {
  infer_arithmetic(c, [](Dim a, Dim b) {
    if (both_known(a, b)) return Dim(wrapping_add(a.value(), wrapping_neg(b.value())));
    if (a == b) return Dim(0);
    return b == 0 ? a : Dim();
  });
}
void Sub::run(RunContext& c) const { run_all(c, std::minus(), Wrapping<std::minus<>>()); }

void Mul::infer(InferContext& c) const {
  infer_arithmetic(c, [](Dim a, Dim b) {
    return both_known(a, b) ? Dim(wrapping_mul(a.value(), b.value())) : a * b;
  });
}
void Mul::run(RunContext& c) const { run_all(c, std::multiplies(), Wrapping<std::multiplies<>>()); }

void Div::infer(InferContext& c) const {
  infer_arithmetic(c, [](Dim a, Dim b) {
    if (both_known(a, b) && b != 0) return Dim(quotient(a.value(), b.value()));
    return b == 1 ? a : Dim();
  });
}
void Div::run(RunContext& c) const {
  run_all(c, std::divides(), [](auto a, auto b) { return quotient(a, b); });
}

void Mod::infer(InferContext& c) const { infer_pair(c, Kinds::kNumbers); }
void Mod::run(RunContext& c) const {
  run_all(c, [&](auto a, auto b) { return modulo(a, b, !fmod); });
}

void Pow::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  expect_kind(c, 0, Kinds::kNumbers);
  expect_kind(c, 1, Kinds::kNumbers);
  c.set(0, {c.type(0).dtype, broadcast_inputs(c)});
}
void Pow::run(RunContext& c) const {
  if (is_integer(c.input(0).dtype()) && is_integer(c.input(1).dtype())) {
    return run_as<int64_t>(c, [](int64_t a, int64_t b) { return integer_power(a, b); });
  }
  run_as<double>(c, [](double a, double b) { return b == 2 ? a * a : std::pow(a, b); });
}

void Max::infer(InferContext& c) const { infer_many(c, Kinds::kAny); }
void Max::run(RunContext& c) const {
  run_all(c, [](auto a, auto b) { return max_or_nan(a, b); });
}

void Min::infer(InferContext& c) const { infer_many(c, Kinds::kAny); }
void Min::run(RunContext& c) const {
  run_all(c, [](auto a, auto b) { return min_or_nan(a, b); });
}

void Sum::infer(InferContext& c) const { infer_many(c, Kinds::kNumbers); }
void Sum::run(RunContext& c) const { Add{}.run(c); }

void Mean::infer(InferContext& c) const { infer_many(c, Kinds::kFloats); }
void Mean::run(RunContext& c) const {
  Tensor sum = c.input(0);
  for (size_t i = 1; i < c.input_count(); ++i)
    sum = combine_as<double>(sum, c.input(i), std::plus());
  const Tensor count = Tensor::scalar(static_cast<double>(c.input_count()));
  c.set(0, cast(combine_as<double>(sum, count, std::divides()), c.output_dtype(0)));
}

void And::infer(InferContext& c) const { infer_pair(c, Kinds::kBools); }
void And::run(RunContext& c) const { run_as<uint8_t>(c, std::logical_and()); }
void Or::infer(InferContext& c) const { infer_pair(c, Kinds::kBools); }
void Or::run(RunContext& c) const { run_as<uint8_t>(c, std::logical_or()); }
void Xor::infer(InferContext& c) const { infer_pair(c, Kinds::kBools); }
void Xor::run(RunContext& c) const { run_as<uint8_t>(c, std::not_equal_to()); }

void BitwiseAnd::infer(InferContext& c) const { infer_pair(c, Kinds::kIntegers); }
void BitwiseAnd::run(RunContext& c) const { run_as<int64_t>(c, std::bit_and()); }
void BitwiseOr::infer(InferContext& c) const { infer_pair(c, Kinds::kIntegers); }
void BitwiseOr::run(RunContext& c) const { run_as<int64_t>(c, std::bit_or()); }
void BitwiseXor::infer(InferContext& c) const { infer_pair(c, Kinds::kIntegers); }
void BitwiseXor::run(RunContext& c) const { run_as<int64_t>(c, std::bit_xor()); }

void BitShift::infer(InferContext& c) const {
  choice_of("direction", direction, {"LEFT", "RIGHT"});
  infer_pair(c, Kinds::kIntegers);
}
void BitShift::run(RunContext& c) const {
  const bool left = direction == "LEFT";
  const bool is_signed = is_signed_integer(c.input(0).dtype());
  run_as<uint64_t>(c, [&](uint64_t x, uint64_t count) -> uint64_t {
    if (!left && is_signed) return static_cast<int64_t>(x) >> std::min<uint64_t>(count, 63);
    if (count >= 64) return 0;
    return left ? x << count : x >> count;
  });
}

void Equal::infer(InferContext& c) const { infer_comparison(c); }
void Equal::run(RunContext& c) const { run_all(c, std::equal_to()); }
void Greater::infer(InferContext& c) const { infer_comparison(c); }
void Greater::run(RunContext& c) const { run_all(c, std::greater()); }
void GreaterOrEqual::infer(InferContext& c) const { infer_comparison(c); }
void GreaterOrEqual::run(RunContext& c) const { run_all(c, std::greater_equal()); }
void Less::infer(InferContext& c) const { infer_comparison(c); }
void Less::run(RunContext& c) const { run_all(c, std::less()); }
void LessOrEqual::infer(InferContext& c) const { infer_comparison(c); }
void LessOrEqual::run(RunContext& c) const { run_all(c, std::less_equal()); }

void Where::infer(InferContext& c) const {
  c.expect_inputs(3, 3);
  expect_kind(c, 0, Kinds::kBools);
  expect_same_dtype(c, 2, 1);
  const TensorType type{c.type(1).dtype, broadcast_inputs(c)};
  c.set(0, type);
  const std::optional<Dims> x = c.elements(1);
  const std::optional<Dims> y = c.elements(2);
  if (!x || !y || c.constant(0) == nullptr || type.rank() > 1) return;
  const Dims flags = to_dims(*c.ints(0));
  Dims chosen(element_count(type.shape()));
  for (size_t i = 0; i < chosen.size(); ++i) {
    chosen[i] = broadcast_element(broadcast_element(flags, i) == 0 ? *y : *x, i);
  }
  c.set_elements(0, std::move(chosen));
}

void Where::run(RunContext& c) const {
  Tensor result(c.output_dtype(0), c.output_shape(0));
  const size_t size = size_of(result.dtype());
  const std::byte* flags = c.input(0).bytes();
  const std::byte* x = c.input(1).bytes();
  const std::byte* y = c.input(2).bytes();
  std::byte* out = result.bytes();
  const auto choose = [=](BroadcastRow row) {
    for (int64_t i = 0; i < row.count; ++i) {
      const bool flag = flags[row.at(0, i)] != std::byte{0};
      copy_bytes(out + (row.first + i) * size,
                 flag ? x + row.at(1, i) * size : y + row.at(2, i) * size, size);
    }
  };
  for_each_row(result.shape(), {c.input(0).shape(), c.input(1).shape(), c.input(2).shape()},
               choose);
  c.set(0, result);
}

}  // namespace octavo::ops
