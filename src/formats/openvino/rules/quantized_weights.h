// Recovers the integers of quantized weights. OpenVINO IR has no dequantize operator: it writes
// such a weight as Convert, Subtract and Multiply, or FakeQuantize, on constants, which fold to
// floats. This records its scale and zero point, so that a rule that reads it can get the integers.
#pragma once

#include <map>

#include "ir/builder.h"

namespace octavo::openvino {

// real = (integer - zero_point) * scale. Both tensors broadcast to the weights.
struct AffineQuantization {
  Tensor scale;
  Tensor zero_point;
  DType dtype;  // Of the integers.
};

class QuantizedWeights {
 public:
  void remember(const Tensor& weights, AffineQuantization affine);

  // Returns null unless a tensor with this data pointer and shape was remembered. Accepts null.
  const AffineQuantization* find(const Tensor* weights) const;

  // Returns `weights` as the output of a DequantizeLinear, if they are quantized per tensor or
  // along `axis`, and otherwise unchanged. They may have been reshaped since they were remembered.
  ValueId dequantized(Builder& b, ValueId weights, int64_t axis) const;

 private:
  struct Entry {
    Tensor weights;  // Holding them keeps their address from being used again.
    AffineQuantization affine;
  };
  std::map<const std::byte*, Entry> entries_;
};

}  // namespace octavo::openvino
