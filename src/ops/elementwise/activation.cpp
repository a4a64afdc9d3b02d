#include "ops/elementwise/activation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return max_or_nan(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }
double unit_clamp(double x) { return std::clamp(x, 0.0, 1.0); }

double shrink(double x, double lambd, double bias) {
  if (x < -lambd) return x + bias;
  return x > lambd ? x - bias : 0;
}

}  // namespace

#define OCTAVO_ACTIVATION(Name, kinds, expression)                         \
  void Name::infer(InferContext& c) const { infer_same(c, Kinds::kinds); } \
  void Name::run(RunContext& c) const {                                    \
    map_elements(c, [&](double x) { return expression; });                 \
  }
// clang-format off
OCTAVO_ACTIVATION(Celu, kFloats, x > 0 ? x : alpha * std::expm1(x / alpha))
OCTAVO_ACTIVATION(Elu, kFloats, x > 0 ? x : alpha * std::expm1(x))
OCTAVO_ACTIVATION(HardSigmoid, kFloats, unit_clamp(alpha * x + beta))
OCTAVO_ACTIVATION(HardSwish, kFloats, x * unit_clamp(x / 6 + 0.5))
OCTAVO_ACTIVATION(LeakyRelu, kFloats, x < 0 ? alpha * x : x)
OCTAVO_ACTIVATION(Mish, kFloats, x * std::tanh(softplus(x)))
OCTAVO_ACTIVATION(Selu, kFloats, gamma * (x > 0 ? x : alpha * std::expm1(x)))
OCTAVO_ACTIVATION(Shrink, kNumbers, shrink(x, lambd, bias))
OCTAVO_ACTIVATION(Sigmoid, kFloats, sigmoid(x))
OCTAVO_ACTIVATION(Softplus, kFloats, softplus(x))
OCTAVO_ACTIVATION(Softsign, kFloats, x / (1 + std::fabs(x)))
OCTAVO_ACTIVATION(Swish, kFloats, x * sigmoid(alpha * x))
OCTAVO_ACTIVATION(Tanh, kFloats, std::tanh(x))
OCTAVO_ACTIVATION(ThresholdedRelu, kFloats, x > alpha ? x : 0)
// clang-format on
#undef OCTAVO_ACTIVATION

void Relu::infer(InferContext& c) const { infer_same(c, Kinds::kNumbers); }
void Relu::run(RunContext& c) const {
  c.set(0, evaluate(Max{}, {c.input(0), Tensor(c.input(0).dtype(), {})})[0]);
}

void Gelu::infer(InferContext& c) const {
  choice_of("approximate", approximate, {"none", "tanh"});
  infer_same(c, Kinds::kFloats);
}

void Gelu::run(RunContext& c) const {
  if (approximate == "none") {
    return map_elements(c, [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); });
  }
  const double gain = std::sqrt(2 / std::numbers::pi);
  map_elements(
      c, [&](double x) { return x / 2 * (1 + std::tanh(gain * (x + 0.044715 * x * x * x))); });
}

void Clip::infer(InferContext& c) const {
  c.expect_inputs(1, 3);
  expect_kind(c, 0, Kinds::kNumbers);
  for (const size_t bound : {1, 2}) {
    expect_same_dtype(c, bound, 0);
    expect_one_element(c, bound);
  }
  c.set(0, c.type(0));
}

void Clip::run(RunContext& c) const {
  Tensor result = c.input(0);
  if (c.has(1)) result = evaluate(Max{}, {result, c.input(1).reshaped({})})[0];
  if (c.has(2)) result = evaluate(Min{}, {result, c.input(2).reshaped({})})[0];
  c.set(0, result);
}

void PRelu::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  expect_kind(c, 0, Kinds::kNumbers);
  expect_same_dtype(c, 1, 0);
  const TensorType& x = c.type(0);
  const TensorType& slope = c.type(1);
  if (x.has_rank() && slope.has_rank()) {
    bool fits = slope.rank() <= x.rank();
    for (int64_t back = 1; fits && back <= slope.rank(); ++back) {
      fits = slope.dim(-back) == 1 || !conflict(slope.dim(-back), x.dim(-back));
    }
    if (!fits) fail("slope {} cannot be broadcast to {}", to_string(slope), to_string(x));
  }
  c.set(0, x);
}

void PRelu::run(RunContext& c) const {
  const Tensor& x = c.input(0);
  const Tensor negative = evaluate(Less{}, {x, Tensor(x.dtype(), {})})[0];
  c.set(0, evaluate(Where{}, {negative, evaluate(Mul{}, {x, c.input(1)})[0], x})[0]);
}

}  // namespace octavo::ops
