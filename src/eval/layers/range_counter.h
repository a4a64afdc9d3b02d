// Gathers the minimum, maximum, histogram and clipped percentage of a QuantizeLinear node's input.
// A value counts as clipped if it is NaN, or lies more than one step (the scale) outside the range
// that the node can represent.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "octavo/comparison.h"

namespace octavo {

class RangeCounter {
 public:
  // Returns nothing unless the node takes float32 and has one constant, positive scale.
  static std::optional<RangeCounter> of(const Graph& graph, const Node& quantize);

  void add(const Tensor& values);
  TensorRange result() const;

 private:
  TensorRange range_;
  double scale_ = 0;
  // Whether the range starts at 0 and the input comes from a convolution, a MatMul or an Add. Such
  // a quantizer may stand in for a ReLU, so negative values do not count as clipped.
  bool rectifies_ = false;
  int64_t clipped_ = 0;
  int64_t count_ = 0;
};

}  // namespace octavo
