// Runs a graph over a set of samples, a few nodes at a time, on the real engine. A layer's integer
// weights can thus be fitted to the inputs that it will really get, before any node after it runs.
// Apart from preview(), each node but a DequantizeLinear runs once for each sample, and only values
// still needed are held.
#pragma once

#include <set>

#include "base/threads/thread_pool.h"
#include "quant/reconstruction/breakpoints.h"
#include "quant/runner/subgraph_runner.h"

namespace octavo {

class StagedRun {
 public:
  // `samples` is [sample][graph input]. `breakpoints` are the values at which the run will halt;
  // the feature maps among them are held with channels last.
  StagedRun(const Graph& graph, std::vector<std::vector<Tensor>> samples,
            const std::vector<Breakpoint>& breakpoints, Isa isa, ThreadPool& pool);

  // Runs the nodes that a value needs and that have not run yet, and returns it for each sample.
  // A breakpoint's feature map has channels last if `as_map` is set. Otherwise, and for any other
  // value, the axes are in the graph's order.
  std::vector<Tensor> advance_to(ValueId id, bool as_map);

  // Shows each sample's value to `visit`, from several threads, without advancing the run.
  void preview(ValueId id, FunctionRef<void(const Tensor& value, int64_t sample)> visit);

  // Replaces a constant for the nodes that have yet to run.
  void replace_constant(ValueId id, Tensor tensor) { constants_[id] = std::move(tensor); }

  // The most bytes that were held at the start or after any advance_to().
  uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  GraphCut cut_before(ValueId target) const;
  SubgraphRunner runner_for(const GraphCut& cut, const ValueIds& outputs) const;
  std::vector<Tensor> inputs_of(const GraphCut& cut, int64_t sample) const;
  void run_stage(ValueId target);
  uint64_t bytes_held(ValueId id) const;
  bool still_needed(ValueId id);

  const Graph& graph_;
  std::vector<std::vector<const Node*>> readers_;  // still_needed() removes those that have run.
  std::map<ValueId, int64_t> maps_;                // The rank of each of those feature maps.
  Isa isa_;
  ThreadPool& pool_;
  int64_t samples_;
  std::map<ValueId, std::vector<Tensor>> held_;
  std::map<ValueId, Tensor> constants_;
  std::set<const Node*> done_;
  uint64_t held_bytes_ = 0;
  uint64_t peak_bytes_ = 0;
};

}  // namespace octavo
