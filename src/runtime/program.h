#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/threads/fork.h"
#include "ir/graph.h"
#include "kernels/isa.h"

namespace octavo {

class WeightCache;
struct Plan;

// On kReference every node runs on its operator's own code, so the graph need not be lowered.
enum class Device : uint8_t { kCpu, kReference };

// A lowered graph for one instruction set. It makes a plan for each set of input shapes that it
// meets; the plans share the weights, which are packed when a step first needs them. Any number of
// threads may use a program at once.
class Program {
 public:
  Program(Graph lowered, Isa isa, Device device = Device::kCpu);
  ~Program();

  // With a cache for each node. Equal nodes of other programs may share one, and its packed
  // weights.
  Program(Graph lowered, Isa isa, std::vector<std::shared_ptr<WeightCache>> caches);

  // Its ports and metadata are those of the graph that was compiled.
  const Graph& graph() const { return graph_; }
  Isa isa() const { return isa_; }
  Device device() const { return device_; }

  // The float32 inputs in which a run refuses a NaN. Set them before the program is shared.
  void refuse_nan_in(std::vector<size_t> inputs) { nan_checked_inputs_ = std::move(inputs); }
  const std::vector<size_t>& nan_checked_inputs() const { return nan_checked_inputs_; }

  // Throws if the inputs do not fit the graph.
  std::shared_ptr<const Plan> plan_for(std::span<const Tensor> inputs) const;

  // The values that are in use, numbered densely.
  int32_t slot(ValueId id) const { return slots_[id.index]; }
  const ValueIds& values() const { return values_; }

  WeightCache& cache(size_t node) const;

  bool has_bodies() const { return !bodies_.empty(); }

  // The program for a body of one of the graph's own nodes.
  const std::shared_ptr<const Program>& body(const Graph& graph) const {
    return bodies_.at(&graph);
  }

 private:
  Graph graph_;
  Isa isa_;
  Device device_;
  std::vector<size_t> nan_checked_inputs_;
  std::vector<int32_t> slots_;
  ValueIds values_;
  std::vector<std::shared_ptr<WeightCache>> caches_;
  std::map<const Graph*, std::shared_ptr<const Program>> bodies_;
  mutable ForkSafeMutex mutex_;
  mutable std::list<std::shared_ptr<const Plan>> plans_;  // The most recently used first.
};

}  // namespace octavo
