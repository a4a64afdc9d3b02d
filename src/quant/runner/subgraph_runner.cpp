#include "quant/runner/subgraph_runner.h"

#include <algorithm>

#include "compile/compile.h"
#include "ir/extract.h"
#include "ops/tensor/movement.h"

namespace octavo {

GraphCut cut_graph(const Graph& graph, ValueIds outputs, FunctionRef<bool(ValueId)> is_given) {
  GraphCut cut;
  std::vector<bool> seen_values(graph.value_count());
  std::vector<bool> seen_nodes(graph.nodes().size());
  for (ValueIds pending = std::move(outputs); !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!id || seen_values[id.index]) continue;
    seen_values[id.index] = true;
    if (is_given(id)) {
      cut.inputs.push_back(id);
    } else if (const Node* node = graph.producer(id);
               node != nullptr && !seen_nodes[graph.value(id).producer]) {
      seen_nodes[cut.nodes.emplace_back(graph.value(id).producer)] = true;
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  return cut;
}

std::shared_ptr<const Program> compile_subgraph(const Graph& graph,
                                                const std::vector<Probe>& inputs,
                                                const std::vector<Probe>& outputs, Isa isa,
                                                const std::map<ValueId, Tensor>& constants) {
  Graph part;
  Builder builder(part);
  std::map<ValueId, ValueId> bound;
  for (const auto& [id, tensor] : constants) bound[id] = builder.constant(tensor);
  for (const auto& [id, rank] : inputs) {
    TensorType type = graph.type(id);
    if (rank > 0) type.dims = permuted(type.dims.value_or(Dims(rank)), to_channels_last(rank));
    const auto port = std::ranges::find(graph.inputs(), id, &Port::value);
    bound[id] =
        part.add_input(port != graph.inputs().end() ? port->name : graph.value(id).name, type);
    if (rank > 0) bound[id] = builder.add(ops::Transpose{to_channels_first(rank)}, {bound[id]});
  }
  ValueIds values;
  for (const Probe& output : outputs) values.push_back(output.value);
  values = copy_nodes(graph, std::move(bound), values, builder);
  for (size_t i = 0; i < values.size(); ++i) {
    if (const int64_t rank = outputs[i].map_rank; rank > 0)
      values[i] = builder.add(ops::Transpose{to_channels_last(rank)}, {values[i]});
    part.add_output({}, values[i]);
  }
  return compile(std::move(part), isa);
}

}  // namespace octavo
