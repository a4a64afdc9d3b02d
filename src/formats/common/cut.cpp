#include "formats/common/cut.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/common/source_graph.h"

namespace octavo {
namespace {

// Describes a graph as an importer does a file: first its nodes, then its constants and outputs.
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
  // The names of values need not be unique, or there at all.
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

Port with_layout_from(Port port, const std::vector<Port>& originals) {
  const auto original = std::ranges::find(originals, port.name, &Port::name);
  if (original != originals.end()) port.layout = original->layout;
  return port;
}

}  // namespace

Graph cut_graph(const Graph& graph, const ImportOptions& options) {
  const GraphAsSource described(graph);
  Graph cut = import_graph(described.source(), options);
  cut.metadata = graph.metadata;
  for (size_t i = 0; i < cut.inputs().size(); ++i) {
    cut.set_input(i, with_layout_from(cut.inputs()[i], graph.inputs()));
  }
  for (size_t i = 0; i < cut.outputs().size(); ++i) {
    cut.set_output(i, with_layout_from(cut.outputs()[i], graph.outputs()));
  }
  return cut;
}

}  // namespace octavo
