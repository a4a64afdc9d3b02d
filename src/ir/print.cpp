#include "ir/print.h"

#include "base/dtype.h"
#include "base/text.h"

namespace octavo {
namespace {

constexpr int64_t kMaxPrintedElements = 8;

// Each returns nothing for an empty attribute.
std::string show(bool value) { return value ? "1" : "0"; }
std::string show(int64_t value) { return std::to_string(value); }
std::string show(float value) { return fmt::format("{}", value); }
std::string show(const std::string& value) { return value; }
std::string show(DType value) { return std::string(name_of(value)); }

template <class T>
std::string show(const std::optional<T>& value) {
  return value ? show(*value) : "";
}

template <class T>
std::string show(const std::vector<T>& values) {
  Strings parts;
  for (const T& value : values) parts.push_back(show(value));
  return parts.empty() ? "" : "[" + join(parts, ",") + "]";
}

std::string show(const Tensor& tensor) {
  if (!tensor) return "";
  if (tensor.rank() > 1 || tensor.size() == 0 || tensor.size() > kMaxPrintedElements) {
    return to_string(type_of(tensor));
  }
  const std::string list =
      is_float(tensor.dtype()) ? show(to_floats(tensor)) : show(to_ints(tensor));
  return tensor.rank() == 0 ? list.substr(1, list.size() - 2) : list;
}

std::string show(const Subgraph& body) {
  if (!body) return "";
  const std::string lines = to_text(*body);
  std::string text = "{\n";
  for (const std::string_view line : split(trim(lines), '\n')) text += fmt::format("  {}\n", line);
  return text + "}";
}

std::string show(const Op& op) {
  Strings parts;
  for (const Field& field : op.fields()) {
    const std::string value =
        std::visit([](auto* pointer) { return show(*pointer); }, field.pointer);
    if (!value.empty()) parts.push_back(fmt::format("{}={}", field.name, value));
  }
  return parts.empty() ? "" : " {" + join(parts, ", ") + "}";
}

}  // namespace

std::string to_text(const Graph& graph) {
  Strings labels(graph.value_count());
  int unnamed = 0;
  const auto define = [&](ValueId id) {
    const std::string& name = graph.value(id).name;
    return labels[id.index] = "%" + (name.empty() ? std::to_string(unnamed++) : name);
  };
  const auto mention = [&](ValueId id) -> std::string {
    if (!id) return "_";
    return labels[id.index].empty() ? show(graph.value(id).constant) : labels[id.index];
  };
  std::string text;
  for (const Port& port : graph.inputs()) {
    text += fmt::format("input {}: {}\n", define(port.value), to_string(graph.type(port.value)));
  }
  for (const Node& node : graph.nodes()) {
    Strings inputs;
    Strings outputs;
    Strings types;
    for (const ValueId id : node.inputs) inputs.push_back(mention(id));
    for (const ValueId id : node.outputs) {
      outputs.push_back(define(id));
      types.push_back(to_string(graph.type(id)));
    }
    text += fmt::format("{} = {}({}){}: {}\n", join(outputs, ", "), node.op.name(),
                        join(inputs, ", "), show(node.op), join(types, ", "));
  }
  for (const Port& port : graph.outputs()) {
    text += fmt::format("output {} = {}\n", port.name, mention(port.value));
  }
  return text;
}

std::string op_names(const Graph& graph) {
  Strings names;
  for (const Node& node : graph.nodes()) names.emplace_back(node.op.name());
  return join(names, " ");
}

}  // namespace octavo
