// Limits the memory and the time that constant folding may take.
//
// Without a limit, a few hundred bytes of nodes could ask for terabytes. The budget for memory is
// 128 MiB, plus 8 bytes for each byte of stored weights, enough to cast and transpose them all. The
// budget for time is two element reads or writes for each of those bytes. A node that exceeds the
// budget stays in the graph, and runs with the model.
#pragma once

#include <span>
#include <unordered_set>

#include "ir/graph.h"

namespace octavo {

class FoldBudget {
 public:
  // For an import. The budget grows as the import comes across weights.
  FoldBudget();

  // For a complete graph, whose weights are counted at once. `times` multiplies the 128 MiB.
  explicit FoldBudget(const Graph& graph, int times = 1);

  // Deducts the cost of running a node on constant inputs, or returns false and deducts nothing if
  // too little is left. Tiny nodes are free.
  bool spend(const Op& op, std::span<const ValueInfo* const> inputs,
             std::span<const ValueInfo> outputs);

  // Records the outputs of a folded node, so that they are not counted as stored weights.
  void note_results(std::span<const Tensor> results);

 private:
  void credit(const Tensor& weights);
  void credit(const Graph& graph);

  double bytes_;
  double operations_;
  bool crediting_ = true;
  std::unordered_set<const std::byte*> seen_;
};

// While a scope exists, all the Builders of its thread share one budget, across subgraphs and
// rewrite passes. A scope inside another scope has no effect.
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
