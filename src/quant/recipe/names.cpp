#include "quant/recipe/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ir/rewriter.h"
#include "passes/retype/widen_floats.h"

namespace octavo::quant {
namespace {

// The first use of a name keeps it. Each later one gets a number that makes it unlike all others.
Strings made_unique(Strings preferred) {
  std::set<std::string> taken(preferred.begin(), preferred.end());
  std::map<std::string, int> uses;
  for (std::string& name : preferred) {
    const std::string base = name;
    int& serial = uses[base];
    if (++serial == 1) continue;
    while (!taken.insert(name = fmt::format("{}_{}", base, serial)).second) ++serial;
  }
  return preferred;
}

void name_nodes(Graph& graph) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) nodes.push_back(&node);
  std::ranges::stable_partition(nodes, [](const Node* node) {
    const std::string_view op = node->op.name();
    return op == "Conv" || op == "ConvTranspose" || op == "MatMul";
  });
  Strings preferred;
  for (const Node* node : nodes) {
    const std::string& name = node->name.empty() ? graph.value(node->output()).name : node->name;
    preferred.emplace_back(name.empty() ? node->op.name() : name);
  }
  const Strings names = made_unique(std::move(preferred));
  std::map<ValueId, std::string> renamed;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (names[i] != nodes[i]->name) renamed[nodes[i]->output()] = names[i];
  }
  if (renamed.empty()) return;
  rewrite(graph, [&](Rewriter& rewriter, const Node& node) {
    const auto found = renamed.find(node.output());
    if (found == renamed.end()) return ValueIds();
    return rewriter.graph()
        .add_node(node.op, node.inputs, node.outputs.size(), found->second)
        .outputs;
  });
}

void name_values(Graph& graph) {
  ValueIds values;
  Strings preferred;
  std::set<ValueId> listed;
  const auto prefer = [&](ValueId id, const std::string& fallback) {
    if (!listed.insert(id).second) return;
    values.push_back(id);
    preferred.push_back(graph.value(id).name.empty() ? fallback : graph.value(id).name);
  };
  for (const Port& port : graph.inputs()) prefer(port.value, port.name);
  for (const Port& port : graph.outputs()) prefer(port.value, port.name);
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.outputs) prefer(id, node.name + "_output");
  }
  const Strings names = made_unique(std::move(preferred));
  for (size_t i = 0; i < values.size(); ++i) graph.set_name(values[i], names[i]);
}

}  // namespace

Graph with_unique_names(const Graph& graph) {
  Graph named = graph;
  widen_floats(named);
  named.remove_unused();
  rewrite_bodies(named, [](Graph& body) { body = with_unique_names(body); });
  name_nodes(named);
  name_values(named);
  return named;
}

}  // namespace octavo::quant
