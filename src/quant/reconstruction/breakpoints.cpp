#include "quant/reconstruction/breakpoints.h"

namespace octavo {

std::vector<Breakpoint> list_breakpoints(const Graph& graph,
                                         const std::vector<WeightedLayer>& layers) {
  const std::vector<Rectifier> rectifiers = find_rectifiers(graph, layers);
  std::vector<Breakpoint> stops;
  auto rectifier = rectifiers.begin();
  size_t layer = 0;
  for (const Node& node : graph.nodes()) {
    if (rectifier != rectifiers.end() && rectifier->node == &node) {
      stops.push_back(
          {rectifier->layer, node.output(), layers[rectifier->layer].map_rank(), *rectifier});
      ++rectifier;
    } else if (layer < layers.size() && layers[layer].node == &node) {
      stops.push_back({layer, layers[layer].input(), layers[layer].map_rank()});
      ++layer;
    }
  }
  return stops;
}

StagedRun start_run(const Graph& graph, const std::vector<Breakpoint>& stops,
                    std::vector<std::vector<Tensor>> samples, Isa isa, ThreadPool& pool) {
  std::map<ValueId, int64_t> maps;
  for (const Breakpoint& stop : stops) {
    if (stop.map_rank > 0) maps[stop.value] = stop.map_rank;
  }
  return {graph, std::move(samples), std::move(maps), isa, pool};
}

}  // namespace octavo
