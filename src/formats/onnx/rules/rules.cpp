#include "formats/onnx/rules/rules.h"

#include <algorithm>

#include "base/error.h"
#include "formats/common/rules.h"
#include "ops/registry.h"

namespace octavo::onnx {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// Returns the oldest supported opset of an operator. Before that, it meant something else.
int64_t oldest_opset(std::string_view type) {
  if (is_among(type, {"GRU", "LSTM", "RNN", "Upsample"})) return 7;
  if (is_among(type, {"Cast", "Tile"})) return 6;
  return is_among(type, {"GlobalLpPool", "LpPool", "Pad", "Split"}) ? 2 : 1;
}

// Whether the operator's meaning is taken to be the same after kNewestOpset. These families have
// only ever gained types, attributes and inputs, and those are refused if unknown.
bool is_stable_across_opsets(std::string_view type) {
  const auto entry = ops::registry().entries().find(type);
  if (entry == ops::registry().entries().end()) return type == "Constant";
  return is_among(entry->second.family,
                  {"activation", "binary", "convolution", "generate", "indexing", "matrix",
                   "movement", "quantization", "shape", "unary"});
}

void check_opset(const NodeDef& node) {
  if (node.type.find('.') != std::string::npos) {
    if (node.opset > 1) unsupported("version {} of its domain is not supported", node.opset);
  } else if (node.opset < oldest_opset(node.type)) {
    unsupported("opset {} is too old for it; convert the model to opset 7 or later", node.opset);
  } else if (node.opset > kNewestOpset && !is_stable_across_opsets(node.type)) {
    unsupported("opset {} may have changed its meaning; export the model with opset {} or lower",
                node.opset, kNewestOpset);
  }
}

template <class T>
void read_field(Call& call, std::string_view name, T& field) {
  field = call.attributes.get<T>(name);
}

template <class T>
void read_field(Call& call, std::string_view name, std::optional<T>& field) {
  field = call.attributes.get<T>(name);
}

// Some exporters write an empty string for the default.
void read_field(Call& call, std::string_view name, std::string& field) {
  if (auto text = call.attributes.get<std::string>(name); !text.empty()) field = std::move(text);
}

void read_field(Call& call, std::string_view name, DType& field) {
  field = dtype_from_code(call.attributes.get<int64_t>(name));
}

void read_field(Call& call, std::string_view name, std::optional<DType>& field) {
  field = call.dtype_attribute(name);
}

}  // namespace

Term Call::optional(size_t index) const {
  return {&builder, index < inputs.size() ? inputs[index] : ValueId()};
}

Term Call::input(size_t index) const {
  if (!optional(index)) fail("input {} is missing", index);
  return optional(index);
}

void Call::set_input(size_t index, Term value) {
  if (inputs.size() <= index) inputs.resize(index + 1);
  inputs[index] = value.id;
}

void Call::expect_inputs(size_t max_count) const {
  if (inputs.size() > max_count)
    unsupported("it has {} inputs; {} are supported", inputs.size(), max_count);
}

std::optional<DType> Call::dtype_attribute(std::string_view name) {
  const auto code = attributes.get<int64_t>(name, 0);
  return code == 0 ? std::nullopt : std::optional(dtype_from_code(code));
}

Op Call::op(std::string_view name) {
  const Op result = ops::registry().entries().at(name).defaults.clone();
  for (const Field& field : result.fields()) {
    if (!attributes.has(field.name) && !is_required(name, field.name)) continue;
    std::visit([&](auto* value) { read_field(*this, field.name, *value); }, field.pointer);
  }
  return result;
}

Terms Call::add(Op op) {
  // An unknown attribute is the better explanation of whatever inference might object to.
  attributes.expect_all_read();
  Terms outputs;
  for (const ValueId id : builder.add(std::move(op), inputs, output_count)) {
    outputs.push_back({&builder, id});
  }
  return outputs;
}

const ImportRules& import_rules() {
  static const ImportRules all =
      merged({version_rules(), composite_rules(), attention_rules(), signal_rules(),
              quantized_rules(), packing_rules(), contrib_rules()});
  return all;
}

bool is_supported(std::string_view type) {
  return import_rules().contains(type) || ops::registry().entries().contains(type);
}

Call make_call(const NodeDef& node, ValueIds inputs, Builder& builder) {
  check_opset(node);
  Call call{builder, node.type, node.opset, std::move(inputs), node.outputs.size()};
  for (const auto& attribute : node.attributes) {
    const auto keep = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, Unreadable>) {
        unsupported("{}", value.cause);
      } else if constexpr (std::is_same_v<T, Reference>) {
        fail("attribute '{}' refers to '{}' outside any function", attribute.first, value.name);
      } else if constexpr (std::is_same_v<T, Body>) {
        call.attributes.set(attribute.first, std::monostate());
      } else {
        call.attributes.set(attribute.first, value);
      }
    };
    std::visit(keep, attribute.second);
  }
  if (node.opset < 6) call.attributes.ignore({"consumed_inputs"});  // A hint on reusing memory.
  return call;
}

ValueIds convert(Call& call) {
  while (!call.inputs.empty() && !call.inputs.back()) call.inputs.pop_back();
  const auto rule = import_rules().find(call.type);
  if (rule == import_rules().end()) return ids_of(call.add());
  if (rule->second.max_inputs > 0) call.expect_inputs(rule->second.max_inputs);
  const Terms outputs = rule->second.convert(call);
  call.attributes.expect_all_read();
  return ids_of(outputs);
}

}  // namespace octavo::onnx
