// How each of TensorFlow's operators is written in Octavo's dialect.
#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "formats/common/filled_bytes.h"
#include "formats/tensorflow/model.h"
#include "ir/builder.h"

namespace octavo::tensorflow {

// Converts a function of the library for arguments of which so much is known. The graph has an
// input for each argument, although it uses the value itself of one that is constant.
using FunctionImporter =
    std::function<Graph(const std::string& name, const std::vector<ValueInfo>& arguments)>;

// One node on its way into a graph. A rule must read or ignore each of the attributes.
struct Call {
  const NodeDef& node;
  const ValueIds& inputs;
  Builder& b;
  const Library& functions;
  const FunctionImporter& import_function;
  FilledBytes& filled;
  Attributes attributes = node.attributes;

  // These throw if there is no such input.
  ValueId input(size_t index) const;
  const TensorType& type(size_t index) const { return b.type(input(index)); }

  // The values of an input that must be constant. `what` names it in the error.
  Floats known_floats(size_t index, std::string_view what) const;

  // A scalar of the first input's type.
  ValueId like_input(double value) const { return b.scalar(value, type(0).dtype); }
};

// A rule returns one value, or several.
struct Results {
  Results(ValueId value) : values{value} {}
  Results(ValueIds all) : values(std::move(all)) {}
  ValueIds values;
};

using Rule = Results (*)(Call&);
using Rules = std::map<std::string_view, Rule>;

const Rules& math_rules();
const Rules& array_rules();
const Rules& layer_rules();
const Rules& image_rules();
const Rules& quantization_rules();
const Rules& control_rules();

// Replaces each ComplexAbs of an RFFT by the one node that math_rules() has for the two.
void fuse_spectra(Nodes& nodes);

}  // namespace octavo::tensorflow
