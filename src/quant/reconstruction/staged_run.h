#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/threads/thread_pool.h"
#include "ir/builder.h"
#include "runtime/request.h"

namespace octavo {

// Runs a graph over a set of samples a stage at a time, on the real engine, so that a layer can be
// fitted to the inputs that it will really get before anything after it runs. Each node runs once
// for each sample, and only what later nodes still need is held.
class StagedRun {
 public:
  // The values in `maps`, which have the given ranks, are held with channels last.
  StagedRun(const Graph& graph, std::vector<std::vector<Tensor>> samples,
            std::map<ValueId, int64_t> maps, Isa isa, ThreadPool& pool);

  // Runs what has not yet run of the nodes that a value depends on, and returns it for each sample.
  // `as_map` asks for a map with channels last; otherwise the axes are in the graph's order.
  std::vector<Tensor> advance_to(ValueId id, bool as_map);

  // Shows each sample's value to `look`, from several threads, and forgets having run anything.
  void preview(ValueId id, FunctionRef<void(const Tensor& value, int64_t sample)> look);

  // For the nodes that have yet to run.
  void replace_constant(ValueId id, Tensor tensor) { constants_[id] = std::move(tensor); }

  // The most that was held after any stage.
  uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  struct Stage {
    std::set<const Node*> nodes;
    ValueIds inputs;
    ValueIds constants;
    ValueIds outputs;
  };

  void run_stage(ValueId target);
  uint64_t bytes_held(ValueId id) const;
  Stage plan_stage(ValueId target) const;
  bool still_needed(ValueId id);
  Graph stage_graph(const Stage& stage) const;
  std::vector<Request> requests_for(const Stage& stage) const;
  std::vector<Tensor> inputs_of(const Stage& stage, int64_t sample) const;

  const Graph& graph_;
  std::vector<std::vector<const Node*>> readers_;  // Less some that have run.
  std::map<ValueId, int64_t> maps_;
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
