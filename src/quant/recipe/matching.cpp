#include "quant/recipe/matching.h"

#include <algorithm>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/text.h"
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

}  // namespace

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
  for_each_graph(graph, [&](const Graph& part) {
    const LayerSurvey survey = survey_layers(part);
    for (const WeightedLayer& layer : survey.layers) {
      if (seen.insert(layer.node->name).second) names.push_back(layer.node->name);
    }
    for (const LayerDecision& layer : survey.others) {
      if (seen.insert(layer.name).second) names.push_back(layer.name);
    }
    for (const std::string& name : table_readers(part)) {
      if (seen.insert(name).second) names.push_back(name);
    }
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
