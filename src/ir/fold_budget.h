// A bound on the memory and the time that go into working out constants ahead of a run.
//
// Without one, a few hundred bytes of nodes could ask for terabytes. The budget grows with the
// weights that a model stores, so that converting all of them is always within it. A node that it
// cannot pay for stays in the graph, and runs with the model.
#pragma once

#include <span>
#include <unordered_set>

#include "ir/graph.h"

namespace octavo {

class FoldBudget {
 public:
  // For an import, which meets the weights as it goes.
  FoldBudget();

  // For a graph that holds all its weights. `times` multiplies what any model is granted.
  explicit FoldBudget(const Graph& graph, int times = 1);

  // Pays for running a node on constant inputs, if it can. Tiny nodes are free.
  bool spend(const Op& op, std::span<const ValueInfo* const> inputs,
             std::span<const ValueInfo> outputs);

  // Tells it what such a node gave, so that this is not taken for more weights.
  void note_results(std::span<const Tensor> results);

 private:
  void earn(const Tensor& weights);
  void earn(const Graph& graph);

  double bytes_;
  double steps_;
  bool earning_ = true;
  std::unordered_set<const std::byte*> seen_;
};

// While it lives, all the builders of this thread share one budget: those of every body, and of
// every sweep. Inside another it has no effect.
class FoldScope {
 public:
  FoldScope();
  explicit FoldScope(const Graph& graph);
  ~FoldScope();
  FoldScope(const FoldScope&) = delete;
  FoldScope& operator=(const FoldScope&) = delete;

  // Null outside any scope.
  static FoldBudget* budget();

 private:
  std::optional<FoldBudget> own_;
};

}  // namespace octavo
