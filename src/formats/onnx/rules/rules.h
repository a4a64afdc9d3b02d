// The rules that convert ONNX nodes to Octavo's. Octavo's operators (ops/registry.h) follow a
// recent ONNX opset, so such an operator needs a rule only where its definition in another opset
// differs. An ONNX operator that Octavo lacks needs a rule that composes it from others.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "formats/common/attributes.h"
#include "formats/onnx/file/model.h"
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
  void expect_inputs(size_t max_count) const;

  // Reads an attribute that names an element type. Returns nullopt if it is 0 or missing.
  std::optional<DType> dtype_attribute(std::string_view name);

  // Returns the registry's operator, with its fields set from the attributes of the same names.
  Op op(std::string_view name);

  // Adds `op` with this call's inputs and number of outputs. Throws if an attribute is still
  // unread. The second form adds the operator of the node's own type.
  Terms add(Op op);
  Terms add() { return add(op(type)); }
};

struct ImportRule {
  Terms (*convert)(Call&) = nullptr;
  size_t max_inputs = 0;  // A node with more is refused. 0 leaves the check to the operator.
  std::string_view note;  // For docs/reference/operators.md: a limit, or what it becomes.
};

using ImportRules = std::map<std::string, ImportRule, std::less<>>;

// Each of these returns the rules of one family, and has its own file in this folder.
ImportRules version_rules();
ImportRules composite_rules();
ImportRules attention_rules();
ImportRules signal_rules();
ImportRules quantized_rules();
ImportRules packing_rules();
ImportRules contrib_rules();

const ImportRules& import_rules();  // The rules of all the families.

bool is_supported(std::string_view type);  // Whether a rule or the registry has the type.

// Softmax, LogSoftmax or Hardmax as before opset 13, over the flattened axes from `axis` on.
Term flattened_softmax(std::string_view type, Term x, int64_t axis);

// Makes the Call for a node; its subgraph attributes cannot be read through it. Throws if an
// attribute is Unreadable, or the opset is too old for the operator or may have changed its
// meaning.
Call make_call(const NodeDef& node, ValueIds inputs, Builder& builder);

// Converts a node that has no bodies.
ValueIds convert(Call& call);

}  // namespace octavo::onnx
