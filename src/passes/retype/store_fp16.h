// Halves the size of a float model's file, by storing its weights as float16.
#pragma once

#include "ir/graph.h"

namespace octavo {

enum class Rounding : uint8_t { kNone, kToNearest };

// Replaces float32 weights with float16 ones and a Cast, which widen_floats() removes again. With
// kNone it takes only the tensors that float16 holds exactly. With kToNearest it takes all but
// those that overflow or underflow would harm. Quantizers' operands stay as they are, and so do
// constants with under 2 axes or under 32 elements, such as biases.
void store_fp16(Graph& graph, Rounding rounding);

}  // namespace octavo
