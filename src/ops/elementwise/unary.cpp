#include "ops/elementwise/unary.h"

#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

void infer_test(InferContext& c) {
  infer_same(c, Kinds::kFloats);
  c.set(0, {DType::kBool, c.type(0).dims});
}

}  // namespace

// A function of real numbers. Those that ONNX also allows on integers truncate their results.
#define OCTAVO_REAL_FUNCTION(Name, kinds, expression)                      \
  void Name::infer(InferContext& c) const { infer_same(c, Kinds::kinds); } \
  void Name::run(RunContext& c) const {                                    \
    map_elements(c, [](double x) { return expression; });                  \
  }
OCTAVO_REAL_FUNCTION(Acos, kFloats, std::acos(x))
OCTAVO_REAL_FUNCTION(Acosh, kFloats, std::acosh(x))
OCTAVO_REAL_FUNCTION(Asin, kFloats, std::asin(x))
OCTAVO_REAL_FUNCTION(Asinh, kFloats, std::asinh(x))
OCTAVO_REAL_FUNCTION(Atan, kFloats, std::atan(x))
OCTAVO_REAL_FUNCTION(Atanh, kFloats, std::atanh(x))
OCTAVO_REAL_FUNCTION(Ceil, kFloats, std::ceil(x))
OCTAVO_REAL_FUNCTION(Cos, kFloats, std::cos(x))
OCTAVO_REAL_FUNCTION(Cosh, kFloats, std::cosh(x))
OCTAVO_REAL_FUNCTION(Erf, kNumbers, std::erf(x))
OCTAVO_REAL_FUNCTION(Exp, kFloats, std::exp(x))
OCTAVO_REAL_FUNCTION(Floor, kFloats, std::floor(x))
OCTAVO_REAL_FUNCTION(Log, kFloats, std::log(x))
OCTAVO_REAL_FUNCTION(Reciprocal, kFloats, 1 / x)
OCTAVO_REAL_FUNCTION(Round, kFloats, std::nearbyint(x))
OCTAVO_REAL_FUNCTION(Sin, kFloats, std::sin(x))
OCTAVO_REAL_FUNCTION(Sinh, kFloats, std::sinh(x))
OCTAVO_REAL_FUNCTION(Sqrt, kFloats, std::sqrt(x))
OCTAVO_REAL_FUNCTION(Tan, kFloats, std::tan(x))
#undef OCTAVO_REAL_FUNCTION

void Abs::infer(InferContext& c) const { infer_same(c, Kinds::kNumbers); }
void Abs::run(RunContext& c) const {
  const bool is_signed = is_signed_integer(c.input(0).dtype());
  map_elements(
      c, [](double x) { return std::fabs(x); },
      [&](int64_t x) { return is_signed && x < 0 ? wrapping_neg(x) : x; });
}

void Neg::infer(InferContext& c) const { infer_same(c, Kinds::kNumbers); }
void Neg::run(RunContext& c) const {
  map_elements(
      c, [](double x) { return -x; }, [](int64_t x) { return wrapping_neg(x); });
}

void Sign::infer(InferContext& c) const { infer_same(c, Kinds::kNumbers); }
void Sign::run(RunContext& c) const {
  map_elements(c, [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); });
}

void BitwiseNot::infer(InferContext& c) const { infer_same(c, Kinds::kIntegers); }
void BitwiseNot::run(RunContext& c) const {
  Ints values = to_ints(c.input(0));
  for (int64_t& value : values) value = ~value;
  c.set_ints(0, values);
}

void Not::infer(InferContext& c) const { infer_same(c, Kinds::kBools); }
void Not::run(RunContext& c) const {
  Tensor result = c.input(0).clone();
  for (std::byte& flag : std::span(result.bytes(), result.byte_size())) {
    flag = static_cast<std::byte>(flag == std::byte{0});
  }
  c.set(0, result);
}

void IsNaN::infer(InferContext& c) const { infer_test(c); }
void IsNaN::run(RunContext& c) const {
  map_elements(c, [](double x) { return std::isnan(x); });
}

void IsInf::infer(InferContext& c) const { infer_test(c); }
void IsInf::run(RunContext& c) const {
  map_elements(
      c, [&](double x) { return std::isinf(x) && (x > 0 ? detect_positive : detect_negative); });
}

void Cast::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  c.set(0, {to, c.type(0).dims});
  std::optional<Dims> elements = c.elements(0);
  // Narrower types might not hold a dimension.
  if (!elements || (to != DType::kInt32 && to != DType::kInt64)) return;
  for (Dim& element : *elements) {
    if (element.known() && to == DType::kInt32) element = static_cast<int32_t>(element.value());
  }
  c.set_elements(0, *elements);
}
void Cast::run(RunContext& c) const { c.set(0, cast(c.input(0), to)); }

void BitCast::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  const DType from = c.type(0).dtype;
  if (size_of(from) != size_of(to)) fail("{} and {} differ in width", name_of(from), name_of(to));
  c.set(0, {to, c.type(0).dims});
}
void BitCast::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  // A bool may hold only 0 or 1.
  const DType stored = to == DType::kBool ? DType::kUInt8 : to;
  c.set(0, cast(Tensor::from_bytes(stored, x.shape(), {x.bytes(), x.byte_size()}), to));
}

}  // namespace octavo::ops
