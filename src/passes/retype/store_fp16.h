// Halves the size of a float model's file, by storing its weights as float16.
#pragma once

#include "ir/graph.h"

namespace octavo {

enum class Rounding : uint8_t { kNone, kToNearest };

// Replaces float32 weights with float16 ones and a Cast, which widen_floats() removes again. kNone
// converts only the tensors that float16 holds exactly. kToNearest rounds all that keep an SQNR of
// 60 dB, which only overflow or underflow prevents. It skips the operands of QuantizeLinear and
// DequantizeLinear, and constants with under 2 axes (such as biases) or under 32 elements.
void store_fp16(Graph& graph, Rounding rounding);

}  // namespace octavo
