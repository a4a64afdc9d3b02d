#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "formats/common/source_graph.h"

namespace octavo {
namespace {

// Presents a graph to import_graph() as if it were a file: its nodes, then constants and outputs.
class GraphAsSource {
 public:
  explicit GraphAsSource(const Graph& graph) : graph_(graph), names_(graph.value_count()) {
    for (const Port& port : graph.inputs()) source_.inputs.push_back(claim(port.value, port.name));
    for (const Port& port : graph.outputs()) {
      if (names_[port.value.index].empty()) claim(port.value, port.name);
    }
    for (const Node& node : graph.nodes()) {
      SourceNode& described =
          source_.nodes.emplace_back(SourceNode{node.name, std::string(node.op.name())});
      for (const ValueId id : node.inputs) described.inputs.push_back(name_of(id));
      for (const ValueId id : node.outputs) described.outputs.push_back(name_of(id));
    }
    for (const auto& [name, id] : values_) {
      if (graph.constant(id) == nullptr || graph.producer(id) != nullptr) continue;
      source_.nodes.push_back({name, "Constant", {}, {name}});
    }
    for (const Port& port : graph.outputs()) {
      source_.outputs.push_back(port.name);
      if (values_.emplace(port.name, port.value).second) {
        source_.nodes.push_back({port.name, "Identity", {name_of(port.value)}, {port.name}});
      }
    }
    source_.declared_type = [this](const std::string& name) {
      return std::optional(graph_.type(values_.at(name)));
    };
    source_.convert = [this](size_t index, const ValueIds& inputs, Builder& builder) {
      return convert(index, inputs, builder);
    };
  }

  const SourceGraph& source() const { return source_; }

 private:
  // Gives a value a unique name. In a graph, names may repeat or be empty.
  const std::string& claim(ValueId id, std::string name) {
    while (name.empty() || !values_.emplace(name, id).second) name += fmt::format("#{}", id.index);
    return names_[id.index] = std::move(name);
  }

  std::string name_of(ValueId id) {
    if (!id) return {};
    return names_[id.index].empty() ? claim(id, graph_.value(id).name) : names_[id.index];
  }

  ValueIds convert(size_t index, const ValueIds& inputs, Builder& builder) const {
    if (index < graph_.nodes().size()) {
      const Node& node = graph_.nodes()[index];
      return builder.add(node.op, inputs, node.outputs.size());
    }
    if (!inputs.empty()) return inputs;
    return {builder.constant(*graph_.constant(values_.at(source_.nodes[index].name)))};
  }

  const Graph& graph_;
  Strings names_;
  std::map<std::string, ValueId> values_;
  SourceGraph source_;
};

}  // namespace

Graph cut_graph(const Graph& graph, const ImportOptions& options) {
  const GraphAsSource described(graph);
  Graph cut = import_graph(described.source(), options);
  cut.metadata = graph.metadata;
  edit_ports(cut, [&](Port& port, bool is_input) {
    const std::vector<Port>& originals = is_input ? graph.inputs() : graph.outputs();
    const auto original = std::ranges::find(originals, port.name, &Port::name);
    if (original != originals.end()) port.layout = original->layout;
  });
  return cut;
}

}  // namespace octavo
