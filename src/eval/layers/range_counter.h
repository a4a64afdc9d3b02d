// Gathers the minimum, maximum, histogram and clipped share of a QuantizeLinear node's input.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "octavo/comparison.h"

namespace octavo {

class RangeCounter {
 public:
  // Returns nothing unless the node takes float32 and has one constant scale.
  static std::optional<RangeCounter> of(const Graph& graph, const Node& quantize);

  void add(const Tensor& values);
  TensorRange result() const;

 private:
  TensorRange range_;
  double scale_ = 0;
  bool rectifies_ = false;  // It may stand in for a ReLU, so negative values are not "clipped".
  int64_t clipped_ = 0;
  int64_t count_ = 0;
};

}  // namespace octavo
