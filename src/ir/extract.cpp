#include "ir/extract.h"

#include <set>

#include "base/error.h"
#include "ir/fold_budget.h"

namespace octavo {
namespace {

// The indices of the nodes to copy. Constants are copied and bound on the way.
std::set<int32_t> find_nodes(const Graph& source, std::map<ValueId, ValueId>& bound,
                             ValueIds pending, Graph& target) {
  std::set<int32_t> nodes;
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!id || bound.contains(id)) continue;
    const Value& value = source.value(id);
    if (const Node* node = source.producer(id)) {
      if (!nodes.insert(value.producer).second) continue;
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    } else if (value.constant) {
      bound[id] = target.add_constant(value.constant, value.name);
    } else {
      fail("the outputs also depend on input '{}'; add it to the inputs", value.name);
    }
  }
  return nodes;
}

}  // namespace

ValueIds copy_nodes(const Graph& source, std::map<ValueId, ValueId> bound, const ValueIds& wanted,
                    Builder& target) {
  const FoldScope folding;  // Summing the source's weights would be too slow for a small part.
  const auto copies = [&](ValueIds ids) {
    for (ValueId& id : ids) id = id ? bound.at(id) : id;
    return ids;
  };
  for (const int32_t index : find_nodes(source, bound, wanted, target.graph())) {
    const Node& node = source.nodes()[index];
    target.set_node_name(node.name);
    const ValueIds outputs = target.add(node.op, copies(node.inputs), node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!bound.emplace(node.outputs[i], outputs[i]).second) continue;
      target.graph().set_name(outputs[i], source.value(node.outputs[i]).name);
    }
  }
  return copies(wanted);
}

ValueIds inline_graph(const Graph& source, const ValueIds& inputs, Builder& target) {
  OCTAVO_ASSERT(inputs.size() == source.inputs().size());
  std::map<ValueId, ValueId> bound;
  for (size_t i = 0; i < inputs.size(); ++i) bound[source.inputs()[i].value] = inputs[i];
  ValueIds wanted;
  for (const Port& output : source.outputs()) wanted.push_back(output.value);
  return copy_nodes(source, std::move(bound), wanted, target);
}

Graph extract(const Graph& source, const ValueIds& inputs, const ValueIds& outputs) {
  Graph part;
  Builder builder(part);
  std::map<ValueId, ValueId> bound;
  for (const ValueId id : inputs)
    bound[id] = part.add_input(source.value(id).name, source.type(id));
  const ValueIds results = copy_nodes(source, std::move(bound), outputs, builder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    part.add_output(source.value(outputs[i]).name, results[i]);
  }
  return part;
}

}  // namespace octavo
