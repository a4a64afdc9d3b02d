// The points at which a staged run halts, for a layer to be fitted.
#pragma once

#include <optional>
#include <vector>

#include "quant/reconstruction/rectifiers.h"
#include "quant/reconstruction/staged_run.h"

namespace octavo {

struct Breakpoint {
  size_t layer = 0;
  ValueId value;  // The layer's input, or else the rectifier's output.
  int64_t map_rank = 0;
  std::optional<Rectifier> rectifier;
};

// In the graph's order.
std::vector<Breakpoint> list_breakpoints(const Graph& graph,
                                         const std::vector<WeightedLayer>& layers);

// A run that holds the maps at these stops with channels last.
StagedRun start_run(const Graph& graph, const std::vector<Breakpoint>& stops,
                    std::vector<std::vector<Tensor>> samples, Isa isa, ThreadPool& pool);

}  // namespace octavo
