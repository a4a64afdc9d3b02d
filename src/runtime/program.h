// A program is a graph, the backend that runs it, and its packed weights. It is the compiled model.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "runtime/backend.h"

namespace octavo {

struct Plan;

// A program makes a plan (runtime/plan.h), the list of op kernels to run, for each set of input
// shapes that it meets, and keeps the most recently used ones. The plans share the weights, which
// are packed when an op kernel first needs them. Any number of threads may use a program at once.
class Program {
 public:
  // `caches`, if given, has one for each node. Equal nodes of several programs may share a cache.
  Program(Graph graph, std::shared_ptr<const Backend> backend,
          std::vector<std::shared_ptr<WeightCache>> caches = {});
  ~Program();

  // It has the inputs, outputs and metadata of the graph that was compiled.
  const Graph& graph() const { return graph_; }
  const Backend& backend() const { return *backend_; }

  // The indices of float32 inputs in which a NaN makes a run throw. Set them before any run.
  void refuse_nan_in(std::vector<size_t> inputs) { nan_checked_inputs_ = std::move(inputs); }
  const std::vector<size_t>& nan_checked_inputs() const { return nan_checked_inputs_; }

  // Finds or makes the plan for these inputs' shapes. Throws if they do not fit the graph.
  std::shared_ptr<const Plan> plan_for(std::span<const Tensor> inputs) const;

  // The values that are in use are numbered from 0 without gaps. A value's number is its slot.
  int32_t slot(ValueId id) const { return slots_[id.index]; }
  const ValueIds& values() const { return values_; }

  WeightCache& cache(size_t node) const { return *caches_[node]; }

  bool has_bodies() const { return !bodies_.empty(); }
  // The program for the body of an If, Loop or Scan node of this graph.
  const std::shared_ptr<const Program>& body(const Graph& graph) const {
    return bodies_.at(&graph);
  }

 private:
  Graph graph_;
  std::shared_ptr<const Backend> backend_;
  std::vector<size_t> nan_checked_inputs_;
  std::vector<int32_t> slots_;
  ValueIds values_;
  std::vector<std::shared_ptr<WeightCache>> caches_;
  std::map<const Graph*, std::shared_ptr<const Program>> bodies_;
  mutable ForkSafeMutex mutex_;
  mutable std::list<std::shared_ptr<const Plan>> plans_;  // The most recently used comes first.
};

}  // namespace octavo
