// The quantizers that other runtimes need beyond those on the layers' inputs.
#pragma once

#include <set>

#include "quant/placement/placement.h"

namespace octavo {

// Adds sites on the way from one INT8 convolution to the next, through sums, pools and activations,
// except where the target fuses two nodes. `convolved` are the outputs of those convolutions.
void add_target_points(const Graph& graph, const std::set<ValueId>& convolved,
                       Placement& placement);

}  // namespace octavo
