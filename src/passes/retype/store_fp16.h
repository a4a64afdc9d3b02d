#pragma once

#include "ir/graph.h"

namespace octavo {

enum class Rounding : uint8_t { kNone, kToNearest };

// Stores float32 weights as float16, each behind a Cast that widen_floats() removes again. Without
// rounding, only those that float16 holds exactly. With it, all that are within float16's range.
// Biases, scales and other small constants stay as they are.
void store_fp16(Graph& graph, Rounding rounding);

}  // namespace octavo
