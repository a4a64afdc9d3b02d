#include "quant/placement/float_products.h"

#include "base/error.h"
#include "ir/extract.h"

namespace octavo {
namespace {

// Infers the shapes of the nodes' first inputs and outputs for the inputs of one sample.
MeasuredShapes shapes_for(const Graph& graph, const std::vector<const Node*>& nodes,
                          const std::vector<Tensor>& inputs) {
  Graph fixed;
  Builder builder(fixed);
  std::map<ValueId, ValueId> bound;
  for (size_t i = 0; i < inputs.size(); ++i)
    bound[graph.inputs()[i].value] = fixed.add_input(graph.inputs()[i].name, type_of(inputs[i]));
  ValueIds wanted;
  for (const Node* node : nodes) wanted.insert(wanted.end(), {node->inputs[0], node->output()});
  const ValueIds copies = copy_nodes(graph, std::move(bound), wanted, builder);
  MeasuredShapes shapes;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (fixed.type(copies[i]).is_static()) shapes[wanted[i]] = fixed.type(copies[i]).shape();
  }
  return shapes;
}

}  // namespace

std::vector<LayerDecision> count_float_products(const Graph& graph, const LayerSurvey& survey,
                                                const Samples& samples) {
  std::vector<const Node*> nodes = survey.other_nodes;
  std::vector<LayerDecision> products = survey.others;
  for (const Node* node : survey.activation_products) {
    nodes.push_back(node);
    products.push_back({.name = node->name,
                        .op = std::string(node->op.name()),
                        .float_reason = "it multiplies two activations",
                        .has_weights = false});
  }
  const MeasuredShapes shapes =
      nodes.empty() || samples.count == 0
          ? MeasuredShapes()
          : at_place(samples.name(0), [&] { return shapes_for(graph, nodes, samples.inputs(0)); });
  for (size_t i = 0; i < nodes.size(); ++i)
    products[i].multiplications = estimate_multiplications(graph, *nodes[i], shapes);
  return products;
}

}  // namespace octavo
