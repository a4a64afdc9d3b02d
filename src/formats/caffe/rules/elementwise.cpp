// Elementwise layers.
#include <cmath>

#include "base/error.h"
#include "formats/caffe/rules/layer.h"
#include "formats/common/ops/channel_ops.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

namespace octavo::caffe {
namespace {

// Returns x * scale + shift, without the nodes that would change nothing.
ValueId affine(Builder& b, ValueId x, double scale, double shift) {
  if (scale != 1) x = b.add(ops::Mul{}, {x, b.scalar(scale)});
  return shift == 0 ? x : b.add(ops::Add{}, {x, b.scalar(shift)});
}

template <class T>
ValueIds plain(const Layer& l) {
  l.settings("sigmoid_param");
  l.settings("tanh_param");
  return {l.b.add(T{}, {l.input()})};
}

ValueIds relu(const Layer& l) {
  const auto slope = l.settings("relu_param").get<float>("negative_slope", 0);
  return {l.b.add(slope == 0 ? Op(ops::Relu{}) : Op(ops::LeakyRelu{slope}), {l.input()})};
}

ValueIds relu6(const Layer& l) {
  return {l.b.add(ops::Clip{}, {l.input(), l.b.scalar(0), l.b.scalar(6)})};
}

ValueIds clip(const Layer& l) {
  TextFields& p = l.settings("clip_param");
  return {l.b.add(ops::Clip{},
                  {l.input(), l.b.scalar(p.get<float>("min")), l.b.scalar(p.get<float>("max"))})};
}

ValueIds prelu(const Layer& l) {
  const ValueId x = l.input();
  const bool shared = l.settings("prelu_param").get<bool>("channel_shared", false);
  const ValueId slope = l.array(0, {shared ? 1 : l.b.type(x).dim(1)}, Filler::kNearZero);
  return {l.b.add(ops::PRelu{}, {x, channels::aligned(l.b, slope, x, 1)})};
}

ValueIds elu(const Layer& l) {
  return {l.b.add(ops::Elu{l.settings("elu_param").get<float>("alpha", 1)}, {l.input()})};
}

ValueIds swish(const Layer& l) {
  return {l.b.add(ops::Swish{l.settings("swish_param").get<float>("beta", 1)}, {l.input()})};
}

ValueIds threshold(const Layer& l) {
  const ValueId limit = l.b.scalar(l.settings("threshold_param").get<float>("threshold", 0));
  return {l.b.add(ops::Cast{DType::kFloat32}, {l.b.add(ops::Greater{}, {l.input(), limit})})};
}

ValueId scaled_input(const Layer& l, TextFields& p) {
  return affine(l.b, l.input(), p.get<float>("scale", 1), p.get<float>("shift", 0));
}

double log_of_base(TextFields& p) {
  const auto base = p.get<float>("base", -1);
  if (base != -1 && !(base > 0)) fail("base is {}, but must be positive, or -1 for e", base);
  return base == -1 ? 1 : std::log(base);
}

ValueIds power(const Layer& l) {
  TextFields& p = l.settings("power_param");
  const ValueId x = scaled_input(l, p);
  const auto exponent = p.get<float>("power", 1);
  return {exponent == 1 ? x : l.b.add(ops::Pow{}, {x, l.b.scalar(exponent)})};
}

ValueIds exponential(const Layer& l) {
  TextFields& p = l.settings("exp_param");
  return {l.b.add(ops::Exp{}, {affine(l.b, scaled_input(l, p), log_of_base(p), 0)})};
}

ValueIds logarithm(const Layer& l) {
  TextFields& p = l.settings("log_param");
  return {affine(l.b, l.b.add(ops::Log{}, {scaled_input(l, p)}), 1 / log_of_base(p), 0)};
}

// The Faster R-CNN fork can scale at test time instead of in training.
ValueIds dropout(const Layer& l) {
  TextFields& p = l.settings("dropout_param");
  const auto ratio = p.get<float>("dropout_ratio", 0.5F);
  return {affine(l.b, l.input(), p.get<bool>("scale_train", true) ? 1 : 1 - ratio, 0)};
}

ValueIds eltwise(const Layer& l) {
  l.expect_inputs(2, l.inputs.size());
  TextFields& p = l.settings("eltwise_param");
  p.ignore({"stable_prod_grad"});
  const std::string_view operation = p.choice("operation", {"SUM", "PROD", "MAX", "1", "0", "2"});
  const bool sum = operation == "SUM" || operation == "1";
  const bool product = operation == "PROD" || operation == "0";
  Floats factors = sum ? p.list<float>("coeff") : Floats();
  if (factors.empty()) factors.assign(l.inputs.size(), 1);
  if (factors.size() != l.inputs.size()) fail("there must be one coeff for each bottom");
  const Op op = sum ? Op(ops::Add{}) : product ? Op(ops::Mul{}) : Op(ops::Max{});
  ValueId result = affine(l.b, l.inputs[0], factors[0], 0);
  for (size_t i = 1; i < factors.size(); ++i) {
    result = l.b.add(op, {result, affine(l.b, l.inputs[i], factors[i], 0)});
  }
  return {result};
}

// What Scale and Bias apply: the second bottom, or else a learned array over some of the axes.
ValueId operand_of(const Layer& l, TextFields& p, Filler filler) {
  l.expect_inputs(1, 2);
  const auto count = p.get<int64_t>("num_axes", 1);
  if (l.inputs.size() == 2) return l.inputs[1];
  const TensorType& x = l.b.type(l.inputs[0]);
  const int64_t axis = normalize_axis(p.get<int64_t>("axis", 1), x.rank());
  if (count < -1 || count > x.rank() - axis) {
    fail("num_axes is {}, which does not fit {}", count, to_string(x));
  }
  const auto first = x.dims->begin() + axis;
  return l.array(0, Dims(first, count == -1 ? x.dims->end() : first + count), filler);
}

ValueId apply(const Layer& l, TextFields& p, Op op, ValueId x, ValueId operand) {
  return l.b.add(std::move(op), {x, channels::aligned(l.b, operand, x, p.get<int64_t>("axis", 1))});
}

ValueIds scale(const Layer& l) {
  TextFields& p = l.settings("scale_param");
  const ValueId factor = operand_of(l, p, Filler::kNearOne);
  const ValueId scaled = apply(l, p, ops::Mul{}, l.inputs[0], factor);
  if (!p.get<bool>("bias_term", false)) return {scaled};
  const ValueId shift = l.array(2 - l.inputs.size(), *l.b.type(factor).dims, Filler::kNearZero);
  return {apply(l, p, ops::Add{}, scaled, shift)};
}

ValueIds bias(const Layer& l) {
  TextFields& p = l.settings("bias_param");
  const ValueId shift = operand_of(l, p, Filler::kNearZero);
  return {apply(l, p, ops::Add{}, l.inputs[0], shift)};
}

// SENet's a * x + y, with one a for each image and channel.
ValueIds axpy(const Layer& l) {
  l.expect_inputs(3, 3);
  const ValueId factor = channels::aligned(l.b, l.inputs[0], l.inputs[1], 0);
  return {l.b.add(ops::Add{}, {l.b.add(ops::Mul{}, {l.inputs[1], factor}), l.inputs[2]})};
}

}  // namespace

Rules elementwise_rules() {
  return {{"AbsVal", plain<ops::Abs>},
          {"Axpy", axpy},
          {"Bias", bias},
          {"BNLL", plain<ops::Softplus>},
          {"Clip", clip},
          {"Dropout", dropout},
          {"Eltwise", eltwise},
          {"ELU", elu},
          {"Exp", exponential},
          {"Log", logarithm},
          {"Power", power},
          {"PReLU", prelu},
          {"ReLU", relu},
          {"ReLU6", relu6},
          {"Scale", scale},
          {"Sigmoid", plain<ops::Sigmoid>},
          {"Swish", swish},
          {"TanH", plain<ops::Tanh>},
          {"Threshold", threshold}};
}

}  // namespace octavo::caffe
