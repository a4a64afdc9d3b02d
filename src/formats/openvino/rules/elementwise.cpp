// Elementwise layers.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/channel_ops.h"
#include "formats/openvino/rules/layer.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

namespace octavo::openvino {
namespace {

ValueId broadcasting(const Layer& l, Op op) {
  l.data.choice("auto_broadcast", {"numpy", "none", "explicit"});
  return l.b.add(std::move(op), l.inputs);
}

template <class T>
ValueIds direct(const Layer& l) {
  return {broadcasting(l, T{})};
}

// Integers are whole already.
template <class Rounding>
ValueIds rounded(const Layer& l) {
  return is_float(l.type().dtype) ? direct<Rounding>(l) : ValueIds{l.input()};
}

ValueIds identity(const Layer& l) { return {l.input()}; }

ValueIds convert(const Layer& l) {
  const DType from = l.type().dtype;
  const ValueId y =
      arrays::cast_to(l.b, l.input(), l.has(1) ? l.type(1).dtype : l.dtype("destination_type", ""));
  const Tensor* weights = l.b.graph().constant(y);
  if (weights != nullptr && weights->dtype() == DType::kFloat32 &&
      (from == DType::kInt8 || from == DType::kUInt8)) {
    l.quantized_weights.remember(*weights, {Tensor::scalar(1.0F), Tensor::scalar(0.0F), from});
  }
  return {y};
}

// Returns the quantization of input 0, if the result `y` is a constant of the same shape.
const AffineQuantization* input_quantization(const Layer& l, ValueId y) {
  const Tensor* weights = l.b.graph().constant(l.input());
  const Tensor* result = l.b.graph().constant(y);
  const AffineQuantization* affine = l.quantized_weights.find(weights);
  return affine != nullptr && result != nullptr && result->shape() == weights->shape() ? affine
                                                                                       : nullptr;
}

ValueIds subtract(const Layer& l) {
  const ValueId y = broadcasting(l, ops::Sub{});
  if (const AffineQuantization* affine = input_quantization(l, y)) {
    const Tensor levels =
        evaluate(ops::Div{}, {*l.b.graph().constant(l.input(1)), affine->scale})[0];
    l.quantized_weights.remember(
        *l.b.graph().constant(y),
        {affine->scale, evaluate(ops::Add{}, {affine->zero_point, levels})[0], affine->dtype});
  }
  return {y};
}

ValueIds multiply(const Layer& l) {
  const ValueId y = broadcasting(l, ops::Mul{});
  if (const AffineQuantization* affine = input_quantization(l, y)) {
    const Tensor scale =
        evaluate(ops::Mul{}, {*l.b.graph().constant(l.input(1)), affine->scale})[0];
    l.quantized_weights.remember(*l.b.graph().constant(y),
                                 {scale, affine->zero_point, affine->dtype});
  }
  return {y};
}

ValueIds divide(const Layer& l) {
  const bool rounds_down = l.data.get<bool>("m_pythondiv", true) && is_integer(l.type().dtype);
  const ValueId truncated = broadcasting(l, ops::Div{});
  return {rounds_down ? arrays::floor_div(l.b, l.input(0), l.input(1)) : truncated};
}

ValueIds remainder(const Layer& l) { return {broadcasting(l, ops::Mod{.fmod = true})}; }

ValueIds floor_remainder(const Layer& l) {
  l.data.choice("auto_broadcast", {"numpy", "none"});
  return {arrays::floor_mod(l.b, l.input(0), l.input(1))};
}

ValueIds squared_difference(const Layer& l) {
  const ValueId difference = broadcasting(l, ops::Sub{});
  return {l.b.add(ops::Mul{}, {difference, difference})};
}

ValueIds not_equal(const Layer& l) {
  return {l.b.add(ops::Not{}, {broadcasting(l, ops::Equal{})})};
}

// Masks are combined with the bitwise layers, too.
template <class Logical, class Bitwise>
ValueIds bitwise(const Layer& l) {
  return {broadcasting(l, l.type().dtype == DType::kBool ? Op(Logical{}) : Op(Bitwise{}))};
}

ValueIds clamp(const Layer& l) {
  const DType dtype = l.type().dtype;
  double low = l.data.get<float>("min");
  double high = l.data.get<float>("max");
  if (is_integer(dtype)) {
    low = std::max(std::ceil(low), static_cast<double>(lowest_of(dtype)));
    high = std::min(std::floor(high), static_cast<double>(highest_of(dtype)));
  }
  return {l.b.add(ops::Clip{}, {l.input(), l.b.scalar(low, dtype), l.b.scalar(high, dtype)})};
}

ValueIds elu(const Layer& l) { return {l.b.add(ops::Elu{l.data.get<float>("alpha")}, l.inputs)}; }

ValueIds gelu(const Layer& l) {
  const bool exact = l.data.choice("approximation_mode", {"erf", "tanh"}) == "erf";
  return {l.b.add(ops::Gelu{exact ? "none" : "tanh"}, l.inputs)};
}

ValueIds hard_sigmoid(const Layer& l) {
  return {l.b.add(ops::HardSigmoid{l.number(1), l.number(2)}, {l.input()})};
}

ValueIds h_sigmoid(const Layer& l) { return {l.b.add(ops::HardSigmoid{1.0F / 6, 0.5F}, l.inputs)}; }

ValueIds selu(const Layer& l) {
  return {l.b.add(ops::Selu{l.number(1), l.number(2)}, {l.input()})};
}

ValueIds swish(const Layer& l) {
  return {l.b.add(ops::Swish{l.has(1) ? l.number(1) : 1}, {l.input()})};
}

// A vector of slopes belongs to the channels if it fits them.
ValueIds prelu(const Layer& l) {
  ValueId slope = l.input(1);
  const Tensor* known = l.b.graph().constant(slope);
  if (known != nullptr && known->size() == 1)
    return {l.b.add(ops::LeakyRelu{l.number(1)}, {l.input()})};
  if (l.type(1).rank() == 1 && l.type().rank() > 1 &&
      !conflict(l.type(1).dim(0), l.type().dim(1))) {
    slope = channels::aligned(l.b, slope, l.input(), 1);
  }
  return {l.b.add(ops::PRelu{}, {l.input(), slope})};
}

ValueIds round_to_whole(const Layer& l) {
  Builder& b = l.b;
  const ValueId x = l.input();
  const bool to_even =
      l.data.choice("mode", {"half_to_even", "half_away_from_zero"}) == "half_to_even";
  if (!is_float(l.type().dtype)) return {x};
  if (to_even) return {b.add(ops::Round{}, {x})};
  const ValueId raised = b.add(ops::Add{}, {b.add(ops::Abs{}, {x}), b.scalar(0.5, l.type().dtype)});
  return {b.add(ops::Mul{}, {b.add(ops::Sign{}, {x}), b.add(ops::Floor{}, {raised})})};
}

}  // namespace

Rules elementwise_rules() {
  using namespace ops;
  return {
      {"Abs", {direct<Abs>, 1}},
      {"Acos", {direct<Acos>, 1}},
      {"Acosh", {direct<Acosh>, 1}},
      {"Add", {direct<Add>, 2}},
      {"Asin", {direct<Asin>, 1}},
      {"Asinh", {direct<Asinh>, 1}},
      {"Atan", {direct<Atan>, 1}},
      {"Atanh", {direct<Atanh>, 1}},
      {"BitwiseAnd", {bitwise<And, BitwiseAnd>, 2}},
      {"BitwiseNot", {bitwise<Not, BitwiseNot>, 1}},
      {"BitwiseOr", {bitwise<Or, BitwiseOr>, 2}},
      {"BitwiseXor", {bitwise<Xor, BitwiseXor>, 2}},
      {"Ceiling", {rounded<Ceil>, 1}},
      {"Clamp", {clamp, 1}},
      {"Convert", {convert, 1}},
      {"ConvertLike", {convert, 2}},
      {"Cos", {direct<Cos>, 1}},
      {"Cosh", {direct<Cosh>, 1}},
      {"Divide", {divide, 2}},
      {"Elu", {elu, 1}},
      {"Equal", {direct<Equal>, 2}},
      {"Erf", {direct<Erf>, 1}},
      {"Exp", {direct<Exp>, 1}},
      {"Floor", {rounded<Floor>, 1}},
      {"FloorMod", {floor_remainder, 2}},
      {"Gelu", {gelu, 1}},
      {"Greater", {direct<Greater>, 2}},
      {"GreaterEqual", {direct<GreaterOrEqual>, 2}},
      {"HardSigmoid", {hard_sigmoid, 3}},
      {"HSigmoid", {h_sigmoid, 1}},
      {"HSwish", {direct<HardSwish>, 1}},
      {"Identity", {identity, 1}},
      {"IsNaN", {direct<IsNaN>, 1}},
      {"Less", {direct<Less>, 2}},
      {"LessEqual", {direct<LessOrEqual>, 2}},
      {"Log", {direct<Log>, 1}},
      {"LogicalAnd", {direct<And>, 2}},
      {"LogicalNot", {direct<Not>, 1}},
      {"LogicalOr", {direct<Or>, 2}},
      {"LogicalXor", {direct<Xor>, 2}},
      {"Maximum", {direct<Max>, 2}},
      {"Minimum", {direct<Min>, 2}},
      {"Mish", {direct<Mish>, 1}},
      {"Mod", {remainder, 2}},
      {"Multiply", {multiply, 2}},
      {"Negative", {direct<Neg>, 1}},
      {"NotEqual", {not_equal, 2}},
      {"Power", {direct<Pow>, 2}},
      {"PReLU", {prelu, 2}},
      {"ReLU", {direct<Relu>, 1}},
      {"Relu", {direct<Relu>, 1}},
      {"Round", {round_to_whole, 1}},
      {"Select", {direct<Where>, 3}},
      {"Selu", {selu, 3}},
      {"Sigmoid", {direct<Sigmoid>, 1}},
      {"Sign", {direct<Sign>, 1}},
      {"Sin", {direct<Sin>, 1}},
      {"Sinh", {direct<Sinh>, 1}},
      {"SoftPlus", {direct<Softplus>, 1}},
      {"SoftSign", {direct<Softsign>, 1}},
      {"Sqrt", {direct<Sqrt>, 1}},
      {"SquaredDifference", {squared_difference, 2}},
      {"Subtract", {subtract, 2}},
      {"Swish", {swish, 2}},
      {"Tan", {direct<Tan>, 1}},
      {"Tanh", {direct<Tanh>, 1}},
  };
}

}  // namespace octavo::openvino
