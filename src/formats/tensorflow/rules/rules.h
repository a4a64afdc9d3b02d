// The rules that convert TensorFlow's operators to Octavo's, by family.
#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "formats/common/filled_bytes.h"
#include "formats/common/rules.h"
#include "formats/tensorflow/graph/model.h"
#include "ir/builder.h"

namespace octavo::tensorflow {

// Converts a library function, given its arguments' types and constant values. The graph has an
// input for each argument, but a constant argument is copied into the graph and its input goes
// unused.
using FunctionImporter =
    std::function<Graph(const std::string& name, const std::vector<ValueInfo>& arguments)>;

// One node that is being converted. Its rule must read or ignore each of the attributes.
struct Call {
  const NodeDef& node;
  const ValueIds& inputs;
  Builder& b;
  const Library& functions;
  const FunctionImporter& import_function;
  FilledBytes& filled;  // Limits the memory of tensors that the file does not store.
  Attributes attributes = node.attributes;

  // These throw if there is no such input.
  ValueId input(size_t index) const;
  const TensorType& type(size_t index) const { return b.type(input(index)); }

  // The values of an input that must be constant. `what` names it in the error.
  Floats known_floats(size_t index, std::string_view what) const;

  // A scalar of the first input's type.
  ValueId like_input(double value) const { return b.scalar(value, type(0).dtype); }
};

using Rule = Results (*)(Call&);
using Rules = std::map<std::string_view, Rule>;

Rules math_rules();
Rules array_rules();
Rules layer_rules();
Rules image_rules();
Rules quantization_rules();
Rules control_rules();

// Replaces each ComplexAbs of an RFFT by a single node for the magnitude spectrum, which
// math_rules() converts without complex numbers.
void fuse_spectra(Nodes& nodes);

}  // namespace octavo::tensorflow
