// Runs many candidates of one network on the same samples, and computes what they share only once.
//
// A candidate is lowered as compile() would lower it. Each value then gets a fingerprint, a hash of
// how it is computed. Nodes that two candidates have in common share their packed weights, and a
// run starts from the last common values, which a ValueStore keeps.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "quant/runner/subgraph_runner.h"
#include "tune/evaluator/value_store.h"

namespace octavo::tuning {

// A lowered candidate.
struct Network {
  Graph graph;
  std::vector<uint64_t> fingerprints;  // Of each value.

  // For each value, whether it depends on the elements of the inputs. A value that follows from
  // their shapes alone is never stored, because the engine computes it when it makes a plan.
  std::vector<bool> varies;

  std::vector<std::shared_ptr<WeightCache>> packed;  // The packed weights of each node.
};

// What all passes share. A `run` is the index of one batch of samples.
class PartialRunner {
 public:
  using Inputs = std::function<std::vector<Tensor>(int64_t run)>;

  PartialRunner(Inputs inputs, Isa isa, uint64_t cache_bytes)
      : inputs_(std::move(inputs)), isa_(isa), store_(cache_bytes) {}

  // Lowers a candidate. Every candidate must take the same inputs.
  std::shared_ptr<const Network> prepare(Graph graph);

  // Returns the whole network, as compile() would make it.
  std::shared_ptr<const Program> program(const Network& network) const;

  std::vector<Tensor> inputs(int64_t run, size_t count);

  ValueStore& store() { return store_; }

  // Counts the runs of all passes, each weighted by the share of its network's nodes that it ran.
  double whole_runs() const { return whole_runs_; }

 private:
  friend class Pass;

  Inputs inputs_;
  Isa isa_;
  ValueStore store_;
  std::map<uint64_t, std::weak_ptr<WeightCache>> packed_;
  std::atomic<double> whole_runs_ = 0;
};

// Runs one network on some of the samples. It stores the outputs, and the last values that the
// network has in common with `base`, if there is one: the next variant of `base` needs those too.
class Pass {
 public:
  Pass(PartialRunner& runner, const Network& network, const Network* base, int workers,
       CachePriority outputs_priority = CachePriority::kInner);

  // Each worker may call this at the same time as the others.
  std::vector<Tensor> run(int64_t run, int worker);

 private:
  // The part of the network that is left to run after one cut.
  struct Remainder {
    SubgraphRunner runner;
    ValueIds outputs;  // The network's outputs, and then the values that are only to be stored.
  };

  Remainder& remainder(GraphCut cut);

  PartialRunner& runner_;
  const Network& network_;
  int workers_;
  CachePriority outputs_priority_;
  ValueIds frontier_;  // The last values that the network has in common with the base.
  std::map<ValueIds, Remainder> remainders_;
  std::mutex mutex_;
};

}  // namespace octavo::tuning
