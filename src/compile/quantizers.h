// Reading QuantizeLinear and DequantizeLinear nodes.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace octavo {

// One scale and one zero point for a whole tensor of integers.
struct Quantizer {
  DType dtype = DType::kUInt8;
  float scale = 1;
  int64_t zero_point = 0;

  friend bool operator==(const Quantizer&, const Quantizer&) = default;
};

// That of a QuantizeLinear or DequantizeLinear node between float32 and integers of this many
// bytes, if it is constant.
std::optional<Quantizer> quantizer_of(const Graph& graph, const Node& node, size_t bytes = 1);

// A real value as the engine reads it: uint8 behind a DequantizeLinear, or else as it is.
struct Source {
  ValueId value;
  Quantizer quantizer;
  bool quantized = false;
};

Source source_of(const Graph& graph, ValueId real);

// Integer constants behind a DequantizeLinear, with a scale and a zero point for each index along
// one axis.
struct QuantizedConstant {
  ValueId integers;
  Floats scales;
  Ints zero_points;
};

// Nothing unless `real` is such a constant, quantized along `axis` or as a whole.
std::optional<QuantizedConstant> quantized_constant(const Graph& graph, ValueId real, int64_t axis);

// Whether a value is a float32 constant, stored as one or behind a DequantizeLinear.
bool is_real_constant(const Graph& graph, ValueId id);
Tensor real_constant(const Graph& graph, ValueId id);

// Whether the node's outputs consist of elements of its first input (of all, for Concat), chosen in
// a way that quantizing does not change. Padding with zeros counts.
bool only_selects(const Graph& graph, const Node& node);

}  // namespace octavo
