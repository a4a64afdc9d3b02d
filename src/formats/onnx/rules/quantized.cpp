// Operators on quantized tensors. Each becomes DequantizeLinear, the float operator and
// QuantizeLinear: the one form of a quantized graph, which the compiler puts on integer kernels.
#include "base/error.h"
#include "formats/onnx/rules/rules.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"

namespace octavo::onnx {
namespace {

// A scale or zero point of one element is for the whole tensor, whatever its rank.
Term per_tensor_if_single(Term x) {
  const bool single = x && x.type().is_static() && element_count(x.type().shape()) == 1;
  return single && x.rank() > 0 ? reshape(x, Ints{}) : x;
}

Term scale_at(const Call& call, size_t index) {
  return per_tensor_if_single(widened(call.input(index)));
}

Term dequantized(Term q, Term scale, Term zero, int64_t axis) {
  if (scale.rank() > 1) unsupported("a scale of rank {} is not supported", scale.rank());
  if (zero && zero.rank() < scale.rank()) zero = expand(zero, shape_of(scale));
  if (zero && scale.rank() < zero.rank()) scale = expand(scale, shape_of(zero));
  ops::DequantizeLinear op;
  if (scale.rank() == 1) op.axis = normalize_axis(axis, q.rank());
  return emit(op, {q, scale, zero});
}

// Dequantizes the input at `index`, which its scale and zero point follow.
Term operand(const Call& call, size_t index, int64_t axis = 1) {
  return dequantized(call.input(index), scale_at(call, index + 1),
                     per_tensor_if_single(call.optional(index + 2)), axis);
}

// Quantizes `y` by inputs `index` and `index` + 1. With no zero point, `like` gives the type.
Terms result(const Call& call, Term y, size_t index, size_t like = 0) {
  const Term zero = call.optional(index + 1);
  return {emit(
      ops::QuantizeLinear{},
      {y, scale_at(call, index), zero ? per_tensor_if_single(zero) : call.input(like).like(0)})};
}

Term bias_at(const Call& call, size_t index, double factor = 1) {
  if (!call.optional(index)) return {};
  return dequantized(call.input(index), scale_at(call, 1) * scale_at(call, 4) * factor, {}, -1);
}

// Returns the float operator of a quantized one: Add for "com.microsoft.QLinearAdd".
Op float_op(Call& call) {
  constexpr std::string_view kPrefix = "QLinear";
  return call.op(call.type.substr(call.type.find(kPrefix) + kPrefix.size()));
}

Terms conv(Call& call) {
  const Term y = emit(float_op(call), {operand(call, 0), operand(call, 3, 0), bias_at(call, 8)});
  return result(call, y, 6);
}

Terms product(Call& call) {
  return result(call, matmul(operand(call, 0, -2), operand(call, 3, -1)), 6);
}

Terms quantized_gemm(Call& call) {
  const Op op = call.op("Gemm");
  const ops::Gemm& attributes = *op.as<ops::Gemm>();
  const Term y = emit(op, {operand(call, 0), operand(call, 3, attributes.transB ? 0 : 1),
                           bias_at(call, 6, attributes.alpha)});
  return call.optional(7) ? result(call, y, 7) : Terms{y};
}

Terms quantized_binary(Call& call) {
  return result(call, emit(float_op(call), {operand(call, 0), operand(call, 3)}), 6);
}

Terms unary(Call& call) { return result(call, emit(float_op(call), {operand(call, 0)}), 3); }

Terms pool(Call& call) {
  if (!call.attributes.get<bool>("channels_last", false)) return unary(call);
  const int64_t rank = call.input(0).rank();
  if (rank < 3) fail("its input has {} axes, but needs at least 3", rank);
  call.set_input(0, transpose(call.input(0), to_channels_first(rank)));
  return {transpose(unary(call)[0], to_channels_last(rank))};
}

Terms quantized_softmax(Call& call) {
  if (call.attributes.get<int64_t>("opset") >= 13) return unary(call);
  const auto axis = call.attributes.get<int64_t>("axis", -1);
  return result(call, flattened_softmax("Softmax", operand(call, 0), axis), 3);
}

Terms concatenation(Call& call) {
  Terms parts = {operand(call, 2)};
  for (size_t index = 5; index < call.inputs.size(); index += 3) {
    parts.push_back(operand(call, index));
  }
  return result(call, emit(float_op(call), parts), 0, 2);
}

Terms choice(Call& call) {
  return result(call, where(call.input(0), operand(call, 1), operand(call, 4)), 7, 1);
}

// The scales are known only at run time, so the int32 accumulators are explicit in the graph.
Terms scaled_product(const Terms& operands, Term scale, Term bias) {
  const Term y = cast(emit(ops::MatMulInteger{}, operands), scale.dtype()) * scale;
  return {bias ? y + bias : y};
}

Terms integer_to_float(Call& call) {
  return scaled_product({call.input(0), call.input(1), call.optional(4), call.optional(5)},
                        call.input(2) * call.input(3), call.optional(6));
}

Terms dynamic_product(Call& call) {
  Builder* builder = &call.builder;
  const ValueIds a = builder->add(ops::DynamicQuantizeLinear{}, {call.input(0).id}, 3);
  return scaled_product({{builder, a[0]}, call.input(1), {builder, a[2]}, call.optional(3)},
                        Term{builder, a[1]} * call.input(2), call.optional(4));
}

}  // namespace

ImportRules quantized_rules() {
  return {{"QLinearConv", {conv, 9, "Quantized Conv"}},
          {"QLinearMatMul", {product, 8, "Quantized MatMul"}},
          {"com.microsoft.DynamicQuantizeMatMul",
           {dynamic_product, 5, "DynamicQuantizeLinear and MatMulInteger"}},
          {"com.microsoft.MatMulIntegerToFloat", {integer_to_float, 7, "MatMulInteger, scaled"}},
          {"com.microsoft.QGemm", {quantized_gemm, 9, "Quantized Gemm"}},
          {"com.microsoft.QLinearAdd", {quantized_binary, 8, "Quantized Add"}},
          {"com.microsoft.QLinearAveragePool", {pool, 5, "Quantized AveragePool"}},
          {"com.microsoft.QLinearConcat", {concatenation, 0, "Quantized Concat"}},
          {"com.microsoft.QLinearGlobalAveragePool", {pool, 5, "Quantized GlobalAveragePool"}},
          {"com.microsoft.QLinearLeakyRelu", {unary, 5, "Quantized LeakyRelu"}},
          {"com.microsoft.QLinearMul", {quantized_binary, 8, "Quantized Mul"}},
          {"com.microsoft.QLinearSigmoid", {unary, 5, "Quantized Sigmoid"}},
          {"com.microsoft.QLinearSoftmax", {quantized_softmax, 5, "Quantized Softmax"}},
          {"com.microsoft.QLinearWhere", {choice, 9, "Quantized Where"}}};
}

}  // namespace octavo::onnx
