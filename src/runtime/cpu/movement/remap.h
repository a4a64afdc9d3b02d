// The copy by index lists that Pad and nearest-neighbor Resize are made of.
#pragma once

#include "runtime/cpu/prepare_context.h"

namespace octavo {

// Returns an op kernel that gathers from the first input. Along each axis, output index i reads
// input index sources[axis][i]. An empty list leaves the axis as it is, and an index of -1 gives
// the single element of `filler`.
OpKernel remap_kernel(const PrepareContext& node, std::vector<Ints> sources,
                      const Tensor& filler = {});

}  // namespace octavo
