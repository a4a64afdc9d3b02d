// The .xml file of an OpenVINO IR (intermediate representation) model, as plain structs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/common/text_fields.h"
#include "ir/op.h"
#include "ir/type.h"

namespace octavo::openvino {

struct PortText {
  int64_t id = 0;
  Strings names;  // The names of the tensor at this input or output of a layer.
  Dims dims;
  std::string layout;  // Such as "NCHW", or empty if the file states none.
};

// Identifies a layer's output by the index of the layer and the index of the output.
struct Source {
  size_t layer = 0;
  size_t output = 0;
};

struct LayerText;

// The body of an If, a Loop or a TensorIterator. `links` connects its inputs (Parameter layers) and
// outputs (Result layers), by their ids, to the ports of the layer that owns it.
struct Body {
  std::vector<LayerText> layers;
  TextFields links;  // Groups "input", "output" and "edge" (from one trip of a loop to the next).
};

struct LayerText {
  int64_t id = 0;
  std::string name;
  std::string type;
  int64_t opset = 0;  // 0 for an extension.
  TextFields data;    // The layer's settings. Lists are split at their commas.
  std::vector<PortText> inputs;
  std::vector<PortText> outputs;
  std::vector<Source> sources;  // One for each input.
  Strings result_names;         // For a Result, which marks an output: the names of that output.
  std::vector<Body> bodies;
};

struct Document {
  std::vector<LayerText> layers;
  std::map<std::string, std::string> metadata;
};

// Throws unless the text is IR of version 10 or 11, with an edge to every input of every layer.
Document parse_document(std::string_view text);

// "3" is a number; "?", "-1" and the range "1..8" are unknown.
Dim parse_dim(std::string_view text);

}  // namespace octavo::openvino
