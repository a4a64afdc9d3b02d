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
  Strings names;
  Dims dims;
  std::string layout;
};

// Identifies a layer's output by the index of the layer and the index of the output.
struct Source {
  size_t layer = 0;
  size_t output = 0;
};

struct LayerText;

// The body of an If, a Loop or a TensorIterator. Its Parameters and Results are known by their ids.
struct Body {
  std::vector<LayerText> layers;
  TextFields links;  // The groups "input", "output" and "edge", which is a back edge.
};

struct LayerText {
  int64_t id = 0;
  std::string name;
  std::string type;
  int64_t opset = 0;  // 0 for an extension.
  TextFields data;    // Lists are split at their commas.
  std::vector<PortText> inputs;
  std::vector<PortText> outputs;
  std::vector<Source> sources;  // One for each input.
  Strings result_names;
  std::vector<Body> bodies;
};

struct Document {
  std::vector<LayerText> layers;
  std::map<std::string, std::string> metadata;
};

// Throws unless the text is an IR whose edges connect every input.
Document parse_document(std::string_view text);

// "3" is a number; "?", "-1" and the range "1..8" are unknown.
Dim parse_dim(std::string_view text);

}  // namespace octavo::openvino
