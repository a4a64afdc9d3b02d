// Element conversion on raw memory, for callers that have no Tensor.
#pragma once

#include <cstdint>

#include "octavo/tensor.h"

namespace octavo {

// Converts `count` elements as cast() does.
void convert_elements(DType from, const void* source, DType to, void* target, int64_t count);

}  // namespace octavo
