#include "quant/recipe/names.h"

#include <algorithm>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/text.h"
#include "ir/rewriter.h"
#include "passes/retype/widen_floats.h"
#include "quant/embeddings/embedding_tables.h"
#include "quant/network/weighted_layer.h"

namespace octavo::quant {
namespace {

using Names = std::set<std::string>;

void for_each_graph(const Graph& graph, FunctionRef<void(const Graph&)> visit) {
  visit(graph);
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& body : node.op.subgraphs()) for_each_graph(*body, visit);
  }
}

std::vector<const Node*> all_nodes(const Graph& graph) {
  std::vector<const Node*> nodes;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Node& node : part.nodes()) nodes.push_back(&node);
  });
  return nodes;
}

// Returns the nodes that have one of the names, or into which a node with such a name was fused.
Names nodes_covering(const Graph& graph, const Names& names) {
  const auto covers = [&](const Node* node) {
    const auto named = [&](const std::string& name) { return names.contains(name); };
    return node != nullptr && (named(node->name) || std::ranges::any_of(node->fused, named));
  };
  Names covering;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Node& node : part.nodes()) {
      if (covers(&node)) covering.insert(node.name);
    }
    for (const WeightedLayer& layer : survey_layers(part).layers) {
      if (covers(layer.bias_add)) covering.insert(layer.node->name);
    }
  });
  covering.erase("");
  return covering;
}

// Translates another framework's name for a type of layer into ours, in lower case.
std::string plain_type(const std::string& type) {
  const std::map<std::string, std::string> ours = {
      {"convolution", "conv"},    {"conv2d", "conv"},           {"deconvolution", "convtranspose"},
      {"innerproduct", "matmul"}, {"fullyconnected", "matmul"}, {"gemm", "matmul"}};
  const auto found = ours.find(lower_case(type));
  return found == ours.end() ? lower_case(type) : found->second;
}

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

bool matches(std::string_view pattern, std::string_view text) {
  // reached[i]: the pattern so far matches the first i bytes.
  std::vector<bool> reached(text.size() + 1);
  reached[0] = true;
  for (const char symbol : pattern) {
    if (symbol == '*') {
      std::fill(std::find(reached.begin(), reached.end(), true), reached.end(), true);
      continue;
    }
    for (size_t i = text.size(); i > 0; --i)
      reached[i] = reached[i - 1] && (symbol == '?' || symbol == text[i - 1]);
    reached[0] = false;
  }
  return reached.back();
}

Strings weighted_layer_names(const Graph& graph) {
  Strings names;
  Names seen = {""};
  const auto list = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for_each_graph(graph, [&](const Graph& part) {
    const LayerSurvey survey = survey_layers(part);
    for (const WeightedLayer& layer : survey.layers) list(layer.node->name);
    for (const LayerDecision& layer : survey.others) list(layer.name);
    std::ranges::for_each(table_readers(part), list);
  });
  return names;
}

Names nodes_named(const Graph& graph, const Graph& source, const std::string& pattern) {
  Strings known;
  for (const Graph* each : {&graph, &source}) {
    for (const Node* node : all_nodes(*each)) known.push_back(node->name);
  }
  std::erase(known, "");
  Names matched;
  for (const std::string& name : known) {
    if (matches(pattern, name)) matched.insert(name);
  }
  if (matched.empty()) {
    const std::string hint = suggestion(pattern, known);
    fail("no layer's name matches '{}'{}", pattern,
         hint.empty() ? "; 'octavo inspect --graph' lists the names" : hint);
  }
  return nodes_covering(graph, matched.contains(pattern) ? Names{pattern} : matched);
}

Names nodes_of_type(const Graph& graph, const Graph& source, const std::string& pattern) {
  Names types;
  Names matched;
  for (const Graph* each : {&graph, &source}) {
    for (const Node* node : all_nodes(*each)) {
      const std::string type(node->op.name());
      types.insert(type);
      if (matches(plain_type(pattern), lower_case(type)) ||
          matches(lower_case(pattern), lower_case(type)))
        matched.insert(node->name);
    }
  }
  if (matched.empty()) {
    fail("no layer's type matches '{}'; the model has: {}", pattern,
         join({types.begin(), types.end()}, ", "));
  }
  matched.erase("");
  return nodes_covering(graph, matched);
}

}  // namespace octavo::quant
