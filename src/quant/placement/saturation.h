// An activation function such as HardSwish or Sigmoid is flat beyond some input. A quantizer before
// it need not cover that part, and has finer steps without it.
#pragma once

#include "quant/placement/placement.h"

namespace octavo {

// Narrows the range of each group that only such functions read, unless it is pinned or has 16
// bits.
void narrow_to_what_is_read(const Graph& graph, const Placement& placement,
                            std::vector<quant::TensorChoice>& groups);

}  // namespace octavo
