// Runs many candidates (differently quantized forms of one network) on the same samples, and
// computes what they share only once, as far as the cache has room.
//
// A candidate is lowered to the engine's operators, as by compile(). Each value then gets a
// fingerprint, a hash of how it is computed. Nodes that two candidates have in common share their
// packed weights, and a run starts from the last common values, which a ValueStore keeps.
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

  // For each value, whether it depends on the elements of the inputs. A run never starts from a
  // value that follows from their shapes alone, because the engine computes it in making a plan.
  std::vector<bool> varies;

  std::vector<std::shared_ptr<WeightCache>> packed;  // The packed weights of each node.
};

// What every Pass (below) shares. A `run` is the index of one batch of samples.
class PartialRunner {
 public:
  using Inputs = std::function<std::vector<Tensor>(int64_t run)>;

  PartialRunner(Inputs inputs, Isa isa, uint64_t cache_bytes)
      : inputs_(std::move(inputs)), isa_(isa), store_(cache_bytes) {}

  // Lowers a candidate. Every candidate must take the same inputs.
  std::shared_ptr<const Network> prepare(Graph graph);

  // Returns the whole network, as compile() would make it.
  std::shared_ptr<const Program> program(const Network& network) const;

  // Returns the input tensors of one batch, from the store if it has them all. `count` is the
  // number of inputs that the network has, not a number of samples.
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

  // Returns the network's outputs for one batch. Each `worker`, an index below `workers`, may call
  // this at the same time as the others.
  std::vector<Tensor> run(int64_t run, int worker);

 private:
  // The nodes that are left to run, given the stored values and inputs in a GraphCut's `inputs`.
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
