// The rules that convert TFLite's operators, by family. To support one more, add it to a family's
// list, and its options to schema.fbs.
#pragma once

#include <map>
#include <string_view>

#include "formats/common/attributes.h"
#include "formats/common/rules.h"
#include "formats/tflite/file/model.h"
#include "ir/builder.h"

namespace octavo::tflite {

class Converter;

// One operator that is being converted: its inputs, options and output types. Rules work on real
// numbers: quantized inputs reach them dequantized, and finish() quantizes what they return.
class Call {
 public:
  Call(Converter& owner, const SubgraphInfo& subgraph, const Operator& op, ValueIds inputs,
       Builder& builder);

  Converter& converter;
  Builder& b;
  Attributes options;

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return op_.outputs.size(); }
  bool has(size_t index) const { return index < inputs_.size() && bool(inputs_[index]); }

  // These throw for an input that is left out.
  const TensorInfo& input_info(size_t index) const;
  ValueId stored(size_t index) const;  // Not dequantized.
  ValueId input(size_t index);

  ValueId optional_input(size_t index) { return has(index) ? input(index) : ValueId(); }
  ValueIds inputs();
  const TensorInfo& output_info() const { return subgraph_.tensors[op_.outputs[0]]; }

  // Returns the optional bias as floats. All three arguments are input indices. An integer bias
  // takes the scale of input `x` times that of input `weights`.
  ValueId bias(size_t index, size_t x, size_t weights);

  // Returns a constant input as float32, dequantized if need be. Throws if it is not constant.
  Tensor real_constant(size_t index) const;

  // A constant of the type of `like`.
  ValueId scalar(double value, ValueId like) { return b.scalar(value, b.type(like).dtype); }

  // Applies the option "fused_activation_function".
  ValueId activate(ValueId x);

  // Brings a rule's results to the types of the operator's outputs. Throws if an option is unread.
  ValueIds finish(ValueIds results);

 private:
  const SubgraphInfo& subgraph_;
  const Operator& op_;
  ValueIds inputs_;
};

// Returns the real numbers that `stored` stands for. `stored` holds the elements of `tensor`, or a
// part of them. It is returned as it is if `tensor` is not quantized.
ValueId dequantize(Builder& b, ValueId stored, const TensorInfo& tensor);

// Applies the activation with this value of schema::Activation.
ValueId apply_activation(Builder& b, ValueId x, int64_t activation);

ValueId clip(Builder& b, ValueId x, double low, double high);

using Rule = Results (*)(Call& c);
using Rules = std::map<std::string_view, Rule>;  // By the operator's name.

Rules layer_rules();
Rules math_rules();
Rules array_rules();
Rules sequence_rules();
Rules detection_rules();

}  // namespace octavo::tflite
