// Builds graphs, with constant folding. Importers and rewrite rules add their nodes through this.
#pragma once

#include <string>

#include "ir/graph.h"

namespace octavo {

// If a new node's outputs can be computed now, add() returns them as constants and adds no node. It
// never folds a DequantizeLinear (so quantized weights stay quantized), a control-flow node, a node
// whose outputs exceed its inputs by over 2^20 elements, or one over the budget of
// ir/fold_budget.h.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }
  const TensorType& type(ValueId id) const { return graph_.type(id); }

  // Names the nodes that are added from here on.
  void set_node_name(std::string name) { node_name_ = std::move(name); }

  ValueId add(Op op, ValueIds inputs);
  ValueIds add(Op op, ValueIds inputs, size_t output_count);

  ValueId constant(Tensor tensor) { return graph_.add_constant(std::move(tensor)); }
  ValueId ints(const Ints& values);                             // int64, rank 1
  ValueId floats(const Floats& values);                         // float32, rank 1
  ValueId scalar(double value, DType dtype = DType::kFloat32);  // rank 0

  // Returns a node's outputs as new constants, or an empty list if the node cannot be folded.
  ValueIds fold(const Op& op, const ValueIds& inputs, size_t output_count);

 private:
  Graph& graph_;
  std::string node_name_;
};

}  // namespace octavo
