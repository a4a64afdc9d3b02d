// Words for the parts of a quantized network that stay in float between and after its layers.
#pragma once

#include "ir/graph.h"

namespace octavo {

// A sentence each for heads, their joins, attention, residual streams and 16-bit tensors.
Strings describe_float_regions(const Graph& quantized);

}  // namespace octavo
