#include "formats/onnx/export/implied_ranks.h"

#include "base/fatal_error.h"
#include "ir/extract.h"

namespace octavo::onnx {
namespace {

constexpr int64_t kMaxTriedRank = 8;

// Returns a copy in which one input has this rank, or nullopt if an operator refuses that.
std::optional<Graph> with_rank(const Graph& source, size_t input, int64_t rank) {
  Graph graph;
  graph.metadata = source.metadata;
  ValueIds inputs;
  for (const Port& port : source.inputs()) {
    TensorType type = source.type(port.value);
    if (inputs.size() == input) type.dims = Dims(rank);
    inputs.push_back(graph.add_input(port.name, type, port.layout));
  }
  Builder builder(graph);
  ValueIds outputs;
  try {
    outputs = inline_graph(source, inputs, builder);
  } catch (const Error& error) {
    if (!can_skip(error)) throw;
    return std::nullopt;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Port port = source.outputs()[i];
    port.value = outputs[i];
    graph.add_output(port.name, port.value);
    graph.set_output(i, port);
  }
  return graph;
}

}  // namespace

void add_implied_ranks(Graph& graph) {
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    if (graph.type(graph.inputs()[input].value).has_rank()) continue;
    std::vector<Graph> fitting;
    for (int64_t rank = 0; rank <= kMaxTriedRank && fitting.size() < 2; ++rank) {
      if (std::optional<Graph> ranked = with_rank(graph, input, rank))
        fitting.push_back(std::move(*ranked));
    }
    if (fitting.size() == 1) graph = std::move(fitting[0]);
  }
}

}  // namespace octavo::onnx
