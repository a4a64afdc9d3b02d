// Halves the size of a float model's file, by storing its weights as float16.
#pragma once

#include "ir/graph.h"

namespace octavo {

enum class Rounding : uint8_t { kNone, kToNearest };

// Replaces float32 weights with float16 ones and a Cast, which widen_floats() removes again. With
// kNone it takes only the weights that float16 holds exactly. With kToNearest it takes all that are
// within float16's range. Biases, scales and other small constants stay as they are.
void store_fp16(Graph& graph, Rounding rounding);

}  // namespace octavo
