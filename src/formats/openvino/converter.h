// Converts one layer of OpenVINO IR, in the model or in a control-flow body, by calling its rule.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "formats/common/filled_bytes.h"
#include "formats/openvino/document.h"
#include "formats/openvino/rules/quantized_weights.h"
#include "ir/builder.h"

namespace octavo::openvino {

class Converter {
 public:
  // The weights file is opened when a constant first needs it.
  explicit Converter(std::string weights_path) : weights_path_(std::move(weights_path)) {}

  static bool supports(const LayerText& layer);

  // Adds the layer's nodes and returns its outputs. An output that is not `needed` may be omitted.
  ValueIds convert(LayerText& layer, const ValueIds& inputs, const std::vector<bool>& needed,
                   Builder& builder);

 private:
  const MappedFile& weights();

  std::string weights_path_;
  std::optional<MappedFile> weights_;
  QuantizedWeights quantized_weights_;
  FilledBytes filled_;
};

// Returns the type that a Parameter (an input layer) declares.
TensorType parameter_type(LayerText& layer);

// Converts an If, a Loop or a TensorIterator.
ValueIds convert_control(Converter& converter, LayerText& layer, const ValueIds& inputs,
                         Builder& builder);

}  // namespace octavo::openvino
