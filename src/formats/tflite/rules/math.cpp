// Elementwise arithmetic, activations, reductions and casts.
#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/tflite/rules/rules.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/sorting.h"

namespace octavo::tflite {
namespace {

// The rule for an operator that means the same in TFLite and in Octavo.
template <class Same>
Results same(Call& c) {
  return c.activate(c.b.add(Same{}, c.inputs()));
}

template <int kLow, int kHigh>
Results clamp(Call& c) {
  return clip(c.b, c.input(0), kLow, kHigh);
}

ValueId squared(Call& c, ValueId x) { return c.b.add(ops::Mul{}, {x, x}); }

Results square(Call& c) { return squared(c, c.input(0)); }

Results squared_difference(Call& c) { return squared(c, c.b.add(ops::Sub{}, c.inputs())); }

Results rsqrt(Call& c) { return c.b.add(ops::Reciprocal{}, {c.b.add(ops::Sqrt{}, c.inputs())}); }

Results not_equal(Call& c) { return c.b.add(ops::Not{}, {c.b.add(ops::Equal{}, c.inputs())}); }

Results add_n(Call& c) {
  ValueId sum = c.input(0);
  for (size_t i = 1; i < c.input_count(); ++i) sum = c.b.add(ops::Add{}, {sum, c.input(i)});
  return sum;
}

Results leaky_relu(Call& c) {
  return c.b.add(ops::LeakyRelu{.alpha = c.options.get<float>("alpha", 0)}, c.inputs());
}

Results gelu(Call& c) {
  const bool approximate = c.options.get<bool>("approximate", false);
  return c.b.add(ops::Gelu{.approximate = approximate ? "tanh" : "none"}, c.inputs());
}

// TFLite lets an axis be listed twice.
ValueId distinct_axes(Call& c) {
  const Tensor* listed = c.b.graph().constant(c.stored(1));
  const TensorType& type = c.b.type(c.stored(0));
  if (listed == nullptr || !type.has_rank()) return c.input(1);
  Ints axes;
  for (const int64_t given : to_ints(*listed)) {
    const int64_t axis = normalize_axis(given, type.rank());
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  return c.b.ints(axes);
}

template <class Reduce>
Results reduce(Call& c) {
  const ops::Reduction reduction{.keepdims = c.options.get<bool>("keep_dims", false),
                                 .noop_with_empty_axes = true};
  return arrays::reduce(c.b, Reduce{reduction}, c.input(0), distinct_axes(c));
}

template <class Extreme>
Results index_of(Call& c) {
  const int64_t axis = arrays::known_int(c.b, c.input(1), "the axis");
  return c.b.add(Extreme{.axis = axis, .keepdims = false}, {c.input(0)});
}

Results top_k(Call& c) {
  return c.b.add(ops::TopK{}, {c.input(0), arrays::index_list(c.b, c.input(1))}, 2);
}

Results cumsum(Call& c) {
  return c.b.add(ops::CumSum{.exclusive = c.options.get<bool>("exclusive", false),
                             .reverse = c.options.get<bool>("reverse", false)},
                 c.inputs());
}

Results fake_quant(Call& c) {
  Attributes& o = c.options;
  return arrays::fake_quant(c.b, c.input(0), {o.get<float>("min")}, {o.get<float>("max")},
                            o.get<int64_t>("num_bits"), o.get<bool>("narrow_range"));
}

// CAST converts the stored integers, and ignores their quantization.
Results cast(Call& c) {
  if (c.input_info(0).is_complex() || c.output_info().is_complex()) {
    unsupported("complex numbers are not supported");
  }
  return arrays::cast_to(c.b, c.stored(0), c.output_info().element.dtype);
}

// QUANTIZE and DEQUANTIZE need no node: Call dequantizes the input and quantizes the result.
Results change_encoding(Call& c) { return c.input(0); }

}  // namespace

Rules math_rules() {
  return {{"ABS", same<ops::Abs>},
          {"ADD", same<ops::Add>},
          {"ADD_N", add_n},
          {"ARG_MAX", index_of<ops::ArgMax>},
          {"ARG_MIN", index_of<ops::ArgMin>},
          {"BITWISE_XOR", same<ops::BitwiseXor>},
          {"CAST", cast},
          {"CEIL", same<ops::Ceil>},
          {"COS", same<ops::Cos>},
          {"CUMSUM", cumsum},
          {"DENSIFY", [](Call& c) -> Results { return c.stored(0); }},  // Constants are read dense.
          {"DEQUANTIZE", change_encoding},
          {"DIV", same<ops::Div>},
          {"ELU", same<ops::Elu>},
          {"EQUAL", same<ops::Equal>},
          {"EXP", same<ops::Exp>},
          {"FAKE_QUANT", fake_quant},
          {"FLOOR", same<ops::Floor>},
          {"FLOOR_DIV", of_two<arrays::floor_div>},
          {"FLOOR_MOD", of_two<arrays::floor_mod>},
          {"GELU", gelu},
          {"GREATER", same<ops::Greater>},
          {"GREATER_EQUAL", same<ops::GreaterOrEqual>},
          {"HARD_SWISH", same<ops::HardSwish>},
          {"LEAKY_RELU", leaky_relu},
          {"LESS", same<ops::Less>},
          {"LESS_EQUAL", same<ops::LessOrEqual>},
          {"LOG", same<ops::Log>},
          {"LOGICAL_AND", same<ops::And>},
          {"LOGICAL_NOT", same<ops::Not>},
          {"LOGICAL_OR", same<ops::Or>},
          {"LOGISTIC", same<ops::Sigmoid>},
          {"MAXIMUM", same<ops::Max>},
          {"MEAN", reduce<ops::ReduceMean>},
          {"MINIMUM", same<ops::Min>},
          {"MUL", same<ops::Mul>},
          {"NEG", same<ops::Neg>},
          {"NOT_EQUAL", not_equal},
          {"POW", same<ops::Pow>},
          {"PRELU", same<ops::PRelu>},
          {"QUANTIZE", change_encoding},
          {"REDUCE_ALL", reduce<ops::ReduceMin>},
          {"REDUCE_ANY", reduce<ops::ReduceMax>},
          {"REDUCE_MAX", reduce<ops::ReduceMax>},
          {"REDUCE_MIN", reduce<ops::ReduceMin>},
          {"REDUCE_PROD", reduce<ops::ReduceProd>},
          {"RELU", same<ops::Relu>},
          {"RELU6", clamp<0, 6>},
          {"RELU_0_TO_1", clamp<0, 1>},
          {"RELU_N1_TO_1", clamp<-1, 1>},
          {"ROUND", same<ops::Round>},
          {"RSQRT", rsqrt},
          {"SIGN", same<ops::Sign>},
          {"SIN", same<ops::Sin>},
          {"SQRT", same<ops::Sqrt>},
          {"SQUARE", square},
          {"SQUARED_DIFFERENCE", squared_difference},
          {"SUB", same<ops::Sub>},
          {"SUM", reduce<ops::ReduceSum>},
          {"TANH", same<ops::Tanh>},
          {"TOPK_V2", top_k}};
}

}  // namespace octavo::tflite
