#include "formats/onnx/import/source.h"

#include "base/error.h"
#include "ops/custom.h"

namespace octavo::onnx {
namespace {

ops::Custom custom_operator(const NodeDef& node) {
  ops::Custom op{.type = node.type, .opset = node.opset};
  for (const auto& attribute : node.attributes) {
    const auto add = [&]<class T>(const T& value) {
      if constexpr (std::is_constructible_v<ops::Custom::Attribute, T>) {
        op.add_attribute(attribute.first, value);
      } else {
        unsupported("an extension takes only numbers, strings and lists of them, unlike '{}'",
                    attribute.first);
      }
    };
    std::visit(add, attribute.second);
  }
  return op;
}

}  // namespace

SourceGraph source_of(const GraphDef& graph, BodyCounts& counts) {
  SourceGraph source;
  for (const NodeDef& node : graph.nodes) {
    Strings inputs = node.inputs;
    if (has_bodies(node.type)) {
      for (std::string& name : captured_names(node)) inputs.push_back(std::move(name));
    }
    source.nodes.push_back({node.name, node.type, inputs, node.outputs,
                            is_supported(node.type) || ops::is_custom_operator(node.type)});
  }
  std::map<std::string, TensorType> types;
  for (const std::vector<ValueDef>* values : {&graph.inputs, &graph.outputs, &graph.others}) {
    for (const ValueDef& value : *values) {
      if (value.type) types.emplace(value.name, *value.type);
    }
  }
  Strings causes;
  for (const ValueDef& input : graph.inputs) {
    if (input.type) {
      source.inputs.push_back(input.name);
    } else {
      // An unreadable input becomes a node, so that it is reported, or cut off, like any other.
      source.nodes.push_back({input.name, "input", {}, {input.name}});
      causes.push_back(input.unreadable.empty() ? "it has no type" : input.unreadable);
    }
  }
  for (const ValueDef& output : graph.outputs) source.outputs.push_back(output.name);

  source.declared_type = [types = std::move(types)](const std::string& name) {
    const auto found = types.find(name);
    return found == types.end() ? std::nullopt : std::optional(found->second);
  };
  source.convert = [&graph, &counts, causes](size_t index, const ValueIds& inputs,
                                             Builder& builder) {
    if (index >= graph.nodes.size()) unsupported("{}", causes[index - graph.nodes.size()]);
    const NodeDef& node = graph.nodes[index];
    if (!is_supported(node.type)) {
      return builder.add(custom_operator(node), inputs, node.outputs.size());
    }
    Call call = make_call(node, inputs, builder);
    return has_bodies(node.type) ? convert_with_bodies(node, call, counts) : convert(call);
  };
  return source;
}

}  // namespace octavo::onnx
