// Converting one layer, of the model or of a body in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "formats/common/filled_bytes.h"
#include "formats/openvino/document.h"
#include "formats/openvino/weight_grids.h"
#include "ir/builder.h"

namespace octavo::openvino {

class Converter {
 public:
  // The file is opened once a constant needs it.
  explicit Converter(std::string weights_path) : weights_path_(std::move(weights_path)) {}

  static bool supports(const LayerText& layer);

  // Adds the layer's work. An output that is not `needed` may be left out.
  ValueIds convert(LayerText& layer, const ValueIds& inputs, const std::vector<bool>& needed,
                   Builder& builder);

 private:
  const MappedFile& weights();

  std::string weights_path_;
  std::optional<MappedFile> weights_;
  WeightGrids grids_;
  FilledBytes filled_;
};

// What a Parameter declares.
TensorType parameter_type(LayerText& layer);

// For If, Loop and TensorIterator.
ValueIds convert_control(Converter& converter, LayerText& layer, const ValueIds& inputs,
                         Builder& builder);

}  // namespace octavo::openvino
