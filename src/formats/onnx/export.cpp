#include "formats/onnx/export.h"

#include <set>
#include <tuple>

#include "base/error.h"
#include "formats/onnx/export/implied_ranks.h"
#include "formats/onnx/export/opset.h"
#include "formats/onnx/export/portable.h"
#include "formats/onnx/file/model.h"
#include "ops/control_flow.h"
#include "ops/custom.h"

namespace octavo {
namespace onnx {
namespace {

// Hands out names that are unique across a model, bodies included.
class Names {
 public:
  std::string claim(const std::string& preferred) {
    std::string name = preferred;
    int64_t& serial = serials_[preferred];
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", preferred, ++serial);
    return name;
  }

  bool is_free(const std::string& name) const { return !name.empty() && !taken_.contains(name); }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int64_t> serials_;
};

struct ExportState {
  int64_t opset = 0;
  Names values;
  Names nodes;
};

// Returns an output's inferred type, completed by the dimensions and names that the source gave.
TensorType type_of_output(const Graph& graph, const Port& port) {
  TensorType type = graph.type(port.value);
  if (!port.declared) return type;
  if (!type.dims) type.dims = port.declared;
  if (type.dims->size() != port.declared->size()) return type;
  for (size_t axis = 0; axis < type.dims->size(); ++axis) {
    Dim& dim = (*type.dims)[axis];
    const Dim declared = (*port.declared)[axis];
    if (!declared.name().empty() || (!dim.known() && dim.name().empty())) dim = declared;
  }
  return type;
}

size_t captured_count(const Node& node) {
  if (const auto* loop = node.op.as<ops::Loop>()) return loop->captured;
  if (const auto* scan = node.op.as<ops::Scan>()) return scan->captured;
  return node.op.is<ops::If>() ? node.inputs.size() - 1 : 0;
}

// Writes the main graph or a body.
class GraphWriter {
 public:
  GraphWriter(const Graph& graph, ExportState& state)
      : graph_(graph), state_(state), names_(graph.value_count()) {}

  // `captured` are the outer names of a body's last inputs.
  GraphDef write(bool is_body, const Strings& captured = {}) {
    const size_t own = graph_.inputs().size() - captured.size();
    for (size_t i = 0; i < graph_.inputs().size(); ++i) {
      const Port& port = graph_.inputs()[i];
      std::string& name = names_[port.value.index];
      name = i < own ? claim(port.name, "input") : captured[i - own];
      if (i < own) result_.inputs.push_back({name, graph_.type(port.value)});
    }
    for (const Port& port : graph_.outputs()) add_output(port, is_body);
    keep_source_names();
    for (const Node& node : graph_.nodes()) add_node(node);
    for (const auto& [value, name] : copies_) {
      NodeDef copy{state_.nodes.claim(name), "Identity", {name_of(value, name)}, {name}};
      result_.nodes.push_back(std::move(copy));
    }
    return std::move(result_);
  }

 private:
  std::string claim(const std::string& preferred, const std::string& fallback) {
    return state_.values.claim(preferred.empty() ? fallback : preferred);
  }

  // A value has one name, so an output that is an input, a constant or another output is a copy.
  void add_output(const Port& port, bool is_body) {
    std::string& own = names_[port.value.index];
    std::string name = own;
    if (is_body || own.empty() || own != port.name) {
      name = claim(port.name, "output");
      if (own.empty() && graph_.producer(port.value) != nullptr) {
        own = name;
      } else {
        copies_.emplace_back(port.value, name);
      }
    }
    result_.outputs.push_back({name, type_of_output(graph_, port)});
  }

  // Runs before any name is generated, so that no generated name displaces one of the source's.
  void keep_source_names() {
    for (const Node& node : graph_.nodes()) {
      for (const ValueId id : node.outputs) {
        const std::string& preferred = graph_.value(id).name;
        if (names_[id.index].empty() && state_.values.is_free(preferred)) {
          names_[id.index] = state_.values.claim(preferred);
        }
      }
    }
  }

  std::string add_constant(const Tensor& tensor, std::string name) {
    result_.nodes.push_back(constant_node(name, tensor));
    return name;
  }

  // Names a value on its first use. Constants that share their elements are stored once.
  std::string name_of(ValueId id, const std::string& context) {
    if (!id) return {};
    std::string& name = names_[id.index];
    if (!name.empty()) return name;
    const Value& value = graph_.value(id);
    if (value.producer >= 0) return name = claim(value.name, context + "_output");
    const Tensor& tensor = value.constant;
    std::string& stored = stored_[{tensor.bytes(), tensor.dtype(), tensor.shape()}];
    if (stored.empty()) stored = add_constant(tensor, claim(value.name, context + "_constant"));
    return name = stored;
  }

  void add_node(const Node& node) {
    NodeForm form = form_of(graph_, node, state_.opset);
    const auto* custom = node.op.as<ops::Custom>();
    const std::string type(custom != nullptr ? custom->type : node.op.name());
    NodeDef written{state_.nodes.claim(node.name.empty() ? type : node.name), type};
    if (custom != nullptr) written.opset = custom->opset;
    written.attributes = std::move(form.attributes);
    for (const ValueId id : form.inputs) written.inputs.push_back(name_of(id, written.name));
    if (!form.appended_input.empty()) {
      const Tensor tensor = Tensor::of({std::ssize(form.appended_input)}, form.appended_input);
      written.inputs.push_back(add_constant(tensor, claim({}, written.name + "_constant")));
    }
    for (const ValueId id : node.outputs) written.outputs.push_back(name_of(id, written.name));

    const auto own_end = written.inputs.end() - static_cast<ptrdiff_t>(captured_count(node));
    const Strings captured(own_end, written.inputs.end());
    written.inputs.erase(own_end, written.inputs.end());
    if (node.op.is<ops::Loop>() && written.inputs.size() < 2) written.inputs.resize(2);
    for (const Field& field : node.op.fields()) {
      if (Subgraph* const* body = std::get_if<Subgraph*>(&field.pointer)) {
        written.attributes[std::string(field.name)] =
            std::make_shared<GraphDef>(GraphWriter(***body, state_).write(true, captured));
      }
    }
    result_.nodes.push_back(std::move(written));
  }

  const Graph& graph_;
  ExportState& state_;
  Strings names_;
  std::map<std::tuple<const std::byte*, DType, Shape>, std::string> stored_;
  std::vector<std::pair<ValueId, std::string>> copies_;
  GraphDef result_;
};

// Moves the ports' layouts into the metadata, and their doc strings out.
void describe_ports(const std::vector<Port>& ports, const std::string& side,
                    std::vector<ValueDef>& written, std::map<std::string, std::string>& metadata) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::string key = side + "." + written[i].name;
    if (!ports[i].layout.empty()) metadata[kLayoutPrefix + key] = ports[i].layout;
    if (const auto entry = metadata.extract(kFieldPrefix + "doc_string." + key)) {
      written[i].doc = entry.mapped();
    }
  }
}

ModelDef model_of(Graph graph) {
  graph.remove_unused();
  add_implied_ranks(graph);
  make_portable(graph);
  ExportState state{lowest_opset(graph)};
  ModelDef model{state.opset, GraphWriter(graph, state).write(false), {}, graph.metadata};
  describe_ports(graph.inputs(), "input", model.graph.inputs, model.metadata);
  describe_ports(graph.outputs(), "output", model.graph.outputs, model.metadata);
  return model;
}

}  // namespace
}  // namespace onnx

void export_onnx(const Graph& graph, const std::string& path) {
  onnx::write_model(onnx::model_of(graph), path);
}

uint64_t onnx_size(const Graph& graph) { return onnx::written_size(onnx::model_of(graph)); }

}  // namespace octavo
