#include "formats/onnx/import/functions.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace octavo::onnx {
namespace {

struct ExpandedSize {
  uint64_t nodes = 0;
  uint64_t calls = 0;   // The depth of calls within calls.
  uint64_t bodies = 0;  // The depth of bodies within bodies.

  void add(const ExpandedSize& other) {
    nodes += other.nodes;
    calls = std::max(calls, other.calls);
    bodies = std::max(bodies, other.bodies);
    limits::kNodes.check(nodes, "the model with its functions inlined");
    limits::kCallDepth.check(calls, "calls within calls");
    limits::kNesting.check(bodies, "bodies within bodies");
  }
};

class Measurer {
 public:
  explicit Measurer(const ModelDef& model) : model_(model) {}

  ExpandedSize of(const std::vector<NodeDef>& nodes) {
    ExpandedSize total;
    for (const NodeDef& node : nodes) {
      total.add({.nodes = 1});
      total.add(of_bodies(node.attributes));
      total.add(of_call(node.type));
    }
    return total;
  }

 private:
  // A function may pass one body on to several nodes. It counts for each, but is measured once.
  ExpandedSize of_bodies(const AttributeDefs& attributes) {
    ExpandedSize total;
    for (const auto& [name, value] : attributes) {
      const Body* body = std::get_if<Body>(&value);
      if (body == nullptr) continue;
      if (!bodies_.contains(body->get())) {
        const ExpandedSize inner = deeper((*body)->nodes);
        bodies_[body->get()] = {inner.nodes, inner.calls, inner.bodies + 1};
      }
      total.add(bodies_.at(body->get()));
    }
    return total;
  }

  ExpandedSize of_call(const std::string& type) {
    const auto function = model_.functions.find(type);
    if (function == model_.functions.end()) return {};
    const auto [entry, added] = functions_.try_emplace(type);
    if (added) {
      const ExpandedSize inner = deeper(function->second.nodes);
      entry->second = {inner.nodes, inner.calls + 1, inner.bodies};
    }
    if (!entry->second) fail("function '{}' calls itself, which ONNX does not allow", type);
    return *entry->second;
  }

  // Bounds the recursion itself: depths are known only on return, after the stack could overflow.
  ExpandedSize deeper(const std::vector<NodeDef>& nodes) {
    constexpr Limit kBoth{limits::kCallDepth.max + limits::kNesting.max, "levels"};
    kBoth.check(++depth_, "calls and bodies within each other");
    const ExpandedSize size = of(nodes);
    --depth_;
    return size;
  }

  const ModelDef& model_;
  std::map<const GraphDef*, ExpandedSize> bodies_;
  std::map<std::string, std::optional<ExpandedSize>> functions_;  // Empty during measuring.
  uint64_t depth_ = 0;
};

// Returns the size of those parts of a node that a file can make as large as it likes.
uint64_t bytes_of(const NodeDef& node) {
  const auto of_texts = [](const Strings& texts) {
    uint64_t bytes = texts.size() * sizeof(std::string);
    for (const std::string& text : texts) bytes += text.size();
    return bytes;
  };
  uint64_t bytes =
      node.name.size() + node.type.size() + of_texts(node.inputs) + of_texts(node.outputs);
  for (const auto& [name, value] : node.attributes) {
    bytes += name.size() + sizeof value;
    if (const auto* text = std::get_if<std::string>(&value)) bytes += text->size();
    if (const auto* texts = std::get_if<Strings>(&value)) bytes += of_texts(*texts);
    if (const auto* ints = std::get_if<Ints>(&value)) bytes += ints->size() * sizeof(int64_t);
    if (const auto* floats = std::get_if<Floats>(&value)) bytes += floats->size() * sizeof(float);
  }
  return bytes;
}

// What the names and attribute references of one call stand for. The default is the main graph.
struct Scope {
  std::string prefix;
  std::map<std::string, std::string> bound;
  const AttributeDefs* attributes = nullptr;

  std::string rename(const std::string& name) const {
    const auto found = bound.find(name);
    return found != bound.end() ? found->second : name.empty() ? name : prefix + name;
  }
};

class Inliner {
 public:
  explicit Inliner(const ModelDef& model) : model_(model) {}

  GraphDef expand(const GraphDef& graph, Scope scope) {
    for (const ValueDef& input : graph.inputs) scope.bound.erase(input.name);
    for (const NodeDef& node : graph.nodes) {
      for (const std::string& output : node.outputs) scope.bound.erase(output);
    }
    GraphDef result{{}, graph.inputs, graph.outputs, graph.others, graph.defaulted_inputs};
    for (std::vector<ValueDef>* values : {&result.inputs, &result.outputs, &result.others}) {
      for (ValueDef& value : *values) value.name = scope.rename(value.name);
    }
    for (const NodeDef& node : graph.nodes) append(node, scope, result.nodes);
    return result;
  }

 private:
  void append(const NodeDef& source, const Scope& scope, std::vector<NodeDef>& nodes) {
    NodeDef node{{}, source.type, {}, {}, attributes(source, scope), source.opset};
    if (!source.name.empty()) node.name = scope.prefix + source.name;
    for (const std::string& name : source.inputs) node.inputs.push_back(scope.rename(name));
    for (const std::string& name : source.outputs) node.outputs.push_back(scope.rename(name));
    bytes_ += bytes_of(node);
    limits::kTextBytes.check(bytes_, "the names and attributes of the inlined functions");
    const auto function = model_.functions.find(node.type);
    if (function == model_.functions.end()) return nodes.push_back(std::move(node));
    call(function->second, std::move(node), nodes);
  }

  AttributeDefs attributes(const NodeDef& node, const Scope& scope) {
    AttributeDefs result;
    for (const auto& [name, value] : node.attributes) {
      const Reference* reference = std::get_if<Reference>(&value);
      if (const Body* body = std::get_if<Body>(&value)) {
        result[name] = std::make_shared<GraphDef>(expand(**body, scope));
      } else if (reference == nullptr || scope.attributes == nullptr) {
        result[name] = value;
      } else if (scope.attributes->contains(reference->name)) {
        result[name] = scope.attributes->at(reference->name);
      }
    }
    return result;
  }

  void call(const FunctionDef& function, NodeDef caller, std::vector<NodeDef>& nodes) {
    if (caller.inputs.size() > function.inputs.size() ||
        caller.outputs.size() > function.outputs.size()) {
      fail("node '{}' has more inputs or outputs than function '{}'", caller.name, caller.type);
    }
    caller.attributes.insert(function.defaults.begin(), function.defaults.end());
    caller.inputs.resize(function.inputs.size());
    const std::string& label = caller.name.empty() ? caller.type : caller.name;
    Scope scope{fmt::format("{}#{}/", label, ++calls_), {}, &caller.attributes};
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      scope.bound[function.inputs[i]] = caller.inputs[i];
    }
    for (size_t i = 0; i < caller.outputs.size(); ++i) {
      if (caller.outputs[i].empty()) continue;
      const auto [entry, added] = scope.bound.emplace(function.outputs[i], caller.outputs[i]);
      if (added) continue;
      nodes.push_back({{}, "Identity", {entry->second}, {caller.outputs[i]}, {}, kNewestOpset});
    }
    for (const NodeDef& node : function.nodes) append(node, scope, nodes);
  }

  const ModelDef& model_;
  uint64_t bytes_ = 0;
  int64_t calls_ = 0;
};

}  // namespace

void check_expanded_size(const ModelDef& model) { Measurer(model).of(model.graph.nodes); }

GraphDef inline_functions(const ModelDef& model) {
  check_expanded_size(model);
  return Inliner(model).expand(model.graph, {});
}

}  // namespace octavo::onnx
