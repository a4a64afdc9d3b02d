// Runs a part of a graph from values that were computed before. Calibration, layer-wise
// reconstruction and the tuner all do so, and each decides for itself which values to keep.
#pragma once

#include <map>
#include <optional>

#include "kernels/isa.h"
#include "runtime/request.h"

namespace octavo {

// A value at which a subgraph is fed or read.
struct Probe {
  ValueId value;
  int64_t map_rank = 0;  // Unless 0, it is a feature map of this rank, passed with channels last.
};

// The part of a graph that must run to compute some values, when others are given.
struct GraphCut {
  ValueIds inputs;             // The given values that the walk reached.
  std::vector<int32_t> nodes;  // The indices of the nodes after them, in the order of the walk.
};

// Walks back from `outputs` until it reaches values that `is_given` accepts.
GraphCut cut_graph(const Graph& graph, ValueIds outputs, FunctionRef<bool(ValueId)> is_given);

// Compiles the nodes between `inputs` and `outputs`. `constants` replace those of the graph.
std::shared_ptr<const Program> compile_subgraph(const Graph& graph,
                                                const std::vector<Probe>& inputs,
                                                const std::vector<Probe>& outputs, Isa isa,
                                                const std::map<ValueId, Tensor>& constants = {});

// A program with a request for each worker, so that the workers can run samples at the same time.
class SubgraphRunner {
 public:
  SubgraphRunner(std::shared_ptr<const Program> program, int workers)
      : program_(std::move(program)), requests_(workers) {}

  const Program& program() const { return *program_; }
  Request& request(int worker) {
    return requests_[worker] ? *requests_[worker] : requests_[worker].emplace(program_);
  }

 private:
  std::shared_ptr<const Program> program_;
  std::vector<std::optional<Request>> requests_;
};

}  // namespace octavo
