#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/tflite/converter.h"
#include "formats/tflite/rules/rules.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/quantization.h"

namespace octavo::tflite {
namespace {

// The operands that QuantizeLinear and DequantizeLinear take after the first.
struct QdqOperands {
  Tensor scale;
  Tensor zero_point;
  int64_t axis = 1;
};

QdqOperands qdq_operands(const TensorInfo& tensor) {
  const Quantization& q = tensor.quantization;
  const DType dtype = tensor.element.dtype;
  if (!is_integer(dtype))
    fail("tensor '{}' is {}, but must be quantized", tensor.name, name_of(dtype));
  if (q.scales.empty() || q.zero_points.size() != q.scales.size()) {
    fail("tensor '{}' has {} scales and {} zero points", tensor.name, q.scales.size(),
         q.zero_points.size());
  }
  for (size_t i = 0; i < q.scales.size(); ++i) {
    if (!std::isfinite(q.scales[i]) || q.scales[i] < 0 || q.zero_points[i] < lowest_of(dtype) ||
        q.zero_points[i] > highest_of(dtype)) {
      fail("tensor '{}' has scale {} and zero point {}, which do not suit {}", tensor.name,
           q.scales[i], q.zero_points[i], name_of(dtype));
    }
  }
  const bool per_axis = q.scales.size() > 1;
  const Shape shape = per_axis ? Shape{std::ssize(q.scales)} : Shape{};
  return {Tensor::of(shape, q.scales), from_ints(dtype, shape, q.zero_points),
          per_axis ? q.axis : 1};
}

ValueId quantize(Builder& b, ValueId real, const TensorInfo& tensor) {
  const QdqOperands operands = qdq_operands(tensor);
  return b.add(ops::QuantizeLinear{.axis = operands.axis},
               {real, b.constant(operands.scale), b.constant(operands.zero_point)});
}

// Indices come out of rules as int64 whatever the file asks for, and DEQUANTIZE widens floats.
ValueId to_declared_type(Builder& b, ValueId value, const TensorInfo& tensor) {
  const DType found = b.type(value).dtype;
  const DType declared = tensor.element.dtype;
  if (is_float(found) && tensor.is_quantized()) return quantize(b, value, tensor);
  if (is_float(found) != is_float(declared)) {
    fail("its result is {}, but tensor '{}' is {} with no scale", name_of(found), tensor.name,
         name_of(declared));
  }
  return arrays::cast_to(b, value, declared);
}

}  // namespace

ValueId dequantize(Builder& b, ValueId stored, const TensorInfo& tensor) {
  if (!tensor.is_quantized()) return stored;
  const QdqOperands operands = qdq_operands(tensor);
  return b.add(ops::DequantizeLinear{.axis = operands.axis},
               {stored, b.constant(operands.scale), b.constant(operands.zero_point)});
}

ValueId clip(Builder& b, ValueId x, double low, double high) {
  const DType dtype = b.type(x).dtype;
  return b.add(ops::Clip{}, {x, b.scalar(low, dtype), b.scalar(high, dtype)});
}

ValueId apply_activation(Builder& b, ValueId x, int64_t activation) {
  using enum schema::Activation;
  switch (static_cast<schema::Activation>(activation)) {
    case NONE:
      return x;
    case RELU:
      return b.add(ops::Relu{}, {x});
    case RELU_N1_TO_1:
      return clip(b, x, -1, 1);
    case RELU6:
      return clip(b, x, 0, 6);
    case TANH:
      return b.add(ops::Tanh{}, {x});
    default:
      unsupported("fused activation {} is not supported", activation);
  }
}

Call::Call(Converter& owner, const SubgraphInfo& subgraph, const Operator& op, ValueIds inputs,
           Builder& builder)
    : converter(owner),
      b(builder),
      options(read_options(owner.model(), op)),
      subgraph_(subgraph),
      op_(op),
      inputs_(std::move(inputs)) {
  if (op.outputs.empty()) fail("it has no outputs");
  for (const int64_t output : op.outputs) subgraph.tensors[output].expect_supported();
  // These choose among TFLite's own integer kernels, or repeat the types of tensors.
  options.ignore({"asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type",
                  "in_data_type", "out_data_type", "out_type", "output_type"});
}

ValueId Call::stored(size_t index) const {
  if (!has(index)) fail("input {} is missing", index);
  return inputs_[index];
}

const TensorInfo& Call::input_info(size_t index) const {
  stored(index);
  return subgraph_.tensors[op_.inputs[index]];
}

ValueId Call::input(size_t index) {
  if (input_info(index).is_complex()) unsupported("complex inputs are not supported");
  return dequantize(b, stored(index), input_info(index));
}

ValueIds Call::inputs() {
  ValueIds all;
  for (size_t i = 0; i < inputs_.size(); ++i) all.push_back(input(i));
  return all;
}

// TFLite adds an integer bias straight to the accumulator, so its scale is the input's times the
// weights', whatever the file records for it.
ValueId Call::bias(size_t index, size_t x, size_t weights) {
  if (!has(index) || !is_integer(b.type(stored(index)).dtype)) return optional_input(index);
  QdqOperands operands = qdq_operands(input_info(weights));
  const auto x_scale = static_cast<float>(scalar_of(qdq_operands(input_info(x)).scale));
  for (float& scale : operands.scale.values<float>()) scale *= x_scale;
  if (b.type(stored(index)).dtype == DType::kInt32) {
    const Tensor zeros(DType::kInt32, operands.scale.shape());
    return b.add(ops::DequantizeLinear{.axis = 0},
                 {stored(index), b.constant(operands.scale), b.constant(zeros)});
  }
  // 16-bit activations have a bias of int64, which DequantizeLinear does not take.
  return b.add(ops::Mul{},
               {arrays::cast_to(b, stored(index), DType::kFloat32), b.constant(operands.scale)});
}

Tensor Call::real_constant(size_t index) const {
  const Tensor* elements = b.graph().constant(stored(index));
  if (elements == nullptr) unsupported("input {} must be constant", index);
  if (is_float(elements->dtype())) return cast(*elements, DType::kFloat32);
  const QdqOperands operands = qdq_operands(input_info(index));
  return evaluate(ops::DequantizeLinear{.axis = operands.axis},
                  {*elements, operands.scale, operands.zero_point})[0];
}

ValueId Call::activate(ValueId x) {
  return apply_activation(b, x, options.get<int64_t>("fused_activation_function", 0));
}

ValueIds Call::finish(ValueIds results) {
  options.expect_all_read();
  if (results.size() != op_.outputs.size()) {
    fail("it has {} outputs, not {}", op_.outputs.size(), results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = to_declared_type(b, results[i], subgraph_.tensors[op_.outputs[i]]);
  }
  return results;
}

}  // namespace octavo::tflite
