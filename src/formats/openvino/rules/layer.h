// One OpenVINO layer (its word for any node) as its import rule sees it, and the families of rules.
#pragma once

#include <map>
#include <string_view>

#include "base/dtype.h"
#include "formats/common/filled_bytes.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/text_fields.h"
#include "formats/openvino/rules/quantized_weights.h"
#include "ir/builder.h"

namespace octavo::openvino {

// Returns the type in which Octavo holds such elements: 16-bit floats become float32, and 4-bit
// integers become 8-bit ones.
DType parse_element_type(std::string_view name);

struct Layer {
  TextFields& data;  // The layer's settings. A rule must read or ignore each of them.
  int64_t opset;
  const ValueIds& inputs;
  const std::vector<bool>& needed;  // For each output, whether anything reads it.
  Builder& b;
  QuantizedWeights& quantized_weights;
  FilledBytes& filled;  // Limits the memory of tensors that the file does not store.

  bool has(size_t index) const { return index < inputs.size(); }
  bool needs(size_t output) const { return output < needed.size() && needed[output]; }

  // These throw if the input is missing.
  ValueId input(size_t index = 0) const {
    if (!has(index)) fail("input {} is missing", index);
    return inputs[index];
  }
  const TensorType& type(size_t index = 0) const { return b.type(input(index)); }
  // Returns the input as int64 of rank 1.
  ValueId indices(size_t index) const { return arrays::index_list(b, input(index)); }

  // These return the value of an input, and throw unless it is a constant.
  Ints ints(size_t index) const {
    return arrays::known_ints(b, input(index), fmt::format("input {}", index));
  }
  int64_t integer(size_t index) const {
    return arrays::known_int(b, input(index), fmt::format("input {}", index));
  }
  float number(size_t index) const {
    const Tensor* value = b.graph().constant(input(index));
    if (value == nullptr) unsupported("input {} must be a constant", index);
    return static_cast<float>(scalar_of(*value));
  }

  // The element type that a setting names.
  DType dtype(std::string_view name, std::string_view fallback) const {
    return parse_element_type(data.get<std::string>(name, std::string(fallback)));
  }
};

struct Rule {
  ValueIds (*convert)(const Layer& layer);
  size_t max_inputs;  // A layer with more is refused.
};
using Rules = std::map<std::string_view, Rule>;

Rules array_rules();
Rules detection_rules();
Rules elementwise_rules();
Rules filter_rules();  // Convolutions, pooling and matrix products.
Rules normalization_rules();
Rules quantization_rules();
Rules recurrent_rules();
Rules resampling_rules();

}  // namespace octavo::openvino
