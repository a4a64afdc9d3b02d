// Running many variants of one network on the same samples, without doing anything twice.
//
// A variant is lowered as it would be for shipping. Its values are then named by how they are
// computed, so that whatever it has in common with another variant shows by itself: those nodes
// share their packed weights, and the values at the edge of the common part come from a store.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "runtime/request.h"
#include "tune/evaluator/value_store.h"

namespace octavo::tuning {

struct Network {
  Graph graph;                   // Lowered.
  std::vector<uint64_t> prints;  // By value.

  // By value: whether it depends on the inputs' elements. What follows from their shapes alone is
  // never stored, since plans work it out beforehand.
  std::vector<bool> varies;

  std::vector<std::shared_ptr<WeightCache>> packed;  // By node.
};

class PartialRunner {
 public:
  using Inputs = std::function<std::vector<Tensor>(int64_t run)>;

  PartialRunner(Inputs inputs, Isa isa, uint64_t cache_bytes)
      : inputs_(std::move(inputs)), isa_(isa), store_(cache_bytes) {}

  // Every graph must take the same inputs.
  std::shared_ptr<const Network> prepare(Graph graph);

  // The whole network, as compile() would make it.
  std::shared_ptr<const Program> program(const Network& network) const;

  std::vector<Tensor> inputs(int64_t run, size_t count);

  ValueStore& store() { return store_; }

  // The runs of all passes, each counting by the share of its network's nodes that it ran.
  double whole_runs() const { return whole_runs_; }

 private:
  friend class Pass;

  Inputs inputs_;
  Isa isa_;
  ValueStore store_;
  std::map<uint64_t, std::weak_ptr<WeightCache>> packed_;
  std::atomic<double> whole_runs_ = 0;
};

// One network's runs on some of the samples. It stores the outputs, and the values at which the
// network parts from `base`, if there is one: the next variant of `base` will want those too.
class Pass {
 public:
  Pass(PartialRunner& runner, const Network& network, const Network* base, int workers,
       Worth outputs_worth = Worth::kInner);

  // Each worker may call this at the same time as the others.
  std::vector<Tensor> run(int64_t run, int worker);

 private:
  // What is left to do when the values of one cut through the network are at hand.
  struct Remainder {
    std::shared_ptr<const Program> program;
    ValueIds outputs;  // The network's own, and then those that are only to be stored.
    std::vector<std::unique_ptr<Request>> requests;  // By worker.
  };

  Remainder& remainder(const ValueIds& cut);

  PartialRunner& runner_;
  const Network& network_;
  int workers_;
  Worth outputs_worth_;
  ValueIds edge_;
  std::map<ValueIds, Remainder> remainders_;
  std::mutex mutex_;
};

}  // namespace octavo::tuning
