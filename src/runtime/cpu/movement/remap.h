#pragma once

#include "runtime/cpu/prepare_context.h"

namespace octavo {

// A step that picks elements of the first input axis by axis: output index i along an axis reads
// input index sources[axis][i]. An empty list leaves the axis as it is, and -1 asks for `filler`.
OpKernel remap_step(const PrepareContext& binding, std::vector<Ints> sources,
                    const Tensor& filler = {});

}  // namespace octavo
