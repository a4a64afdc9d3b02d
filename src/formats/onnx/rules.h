// How ONNX nodes become Octavo's. An operator of the registry needs no rule unless one of its
// versions differs from the dialect.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "formats/common/attributes.h"
#include "formats/onnx/model.h"
#include "formats/onnx/term.h"

namespace octavo::onnx {

// One node that is being converted.
struct Call {
  Builder& builder;
  std::string_view type;
  int64_t opset = 0;
  ValueIds inputs;
  size_t output_count = 0;
  Attributes attributes;

  // input() throws if the input is left out; optional() does not.
  Term input(size_t index) const;
  Term optional(size_t index) const;
  void set_input(size_t index, Term value);
  void expect_inputs(size_t most) const;

  // An attribute that names an element type; 0 names none.
  std::optional<DType> dtype_attribute(std::string_view name);

  // The registry's operator, with its fields set from the attributes of the same names.
  Op op(std::string_view name);

  // Adds an operator with the node's inputs and outputs; by default the node's own.
  Terms add(Op op);
  Terms add() { return add(op(type)); }
};

struct ImportRule {
  Terms (*convert)(Call&) = nullptr;
  size_t most_inputs = 0;  // 0 leaves the check to the operator.
  std::string_view note;   // For the list in the docs.
};

using ImportRules = std::map<std::string, ImportRule, std::less<>>;

// Each file adds its own.
void add_version_rules(ImportRules& rules);
void add_composite_rules(ImportRules& rules);
void add_attention_rules(ImportRules& rules);
void add_signal_rules(ImportRules& rules);
void add_quantized_rules(ImportRules& rules);
void add_packing_rules(ImportRules& rules);
void add_contrib_rules(ImportRules& rules);

const ImportRules& import_rules();

bool is_supported(std::string_view type);

// Whether the operator's meaning is taken to be the same in opsets after kNewestOpset.
bool is_settled(std::string_view type);

// Softmax, LogSoftmax or Hardmax as before opset 13: over all the axes from `axis` on, as one.
Term flattened_softmax(std::string_view type, Term x, int64_t axis);

// The node with its attributes, but for bodies. Throws if its opset is one we cannot vouch for.
Call make_call(const NodeDef& node, ValueIds inputs, Builder& builder);

// Converts a node that has no bodies.
ValueIds convert(Call& call);

}  // namespace octavo::onnx
