// Reads the quantization parameters of a graph's QuantizeLinear and DequantizeLinear nodes.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/quant_spec.h"

namespace octavo {

// The parameters of a QuantizeLinear or DequantizeLinear node that converts between float32 and
// integers of `bytes` bytes. Returns nothing for any other node. The scale and the zero point must
// be per-tensor constants, and the scale a positive normal number.
std::optional<Quantizer> quantizer_of(const Graph& graph, const Node& node, size_t bytes = 1);

// An activation as the engine reads it: uint8 integers with their quantizer, or else real numbers.
struct Operand {
  ValueId value;
  Quantizer quantizer;

  bool is_quantized() const { return quantizer.spec.is_quantized(); }
};
// If `real` is dequantized from uint8 with one constant scale, returns those integers. Otherwise
// returns `real` itself.
Operand operand_of(const Graph& graph, ValueId real);

// The integer constant behind a DequantizeLinear.
struct QuantizedConstant {
  ValueId integers;
  ChannelQuantizer quantizer;
};
// Returns nothing unless `real` is such a constant, with one scale or with scales along `axis`. A
// single scale is repeated for each index along the axis.
std::optional<QuantizedConstant> quantized_constant(const Graph& graph, ValueId real, int64_t axis);

// Whether a value is a float32 constant, or is dequantized from constants.
bool is_real_constant(const Graph& graph, ValueId id);
// The float32 elements of such a value.
Tensor real_constant(const Graph& graph, ValueId id);
// Evaluates a DequantizeLinear node whose inputs are all constants.
Tensor dequantize_constants(const Graph& graph, const Node& node);

// Whether the node commutes with quantization because it only selects elements of its first input
// (of all inputs, for Concat). Max pooling, nearest resizing and padding with zeros count too.
bool only_selects(const Graph& graph, const Node& node);

}  // namespace octavo
