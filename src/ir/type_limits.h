// Checks tensor types against base/limits.h. Every value of a graph passes check_shape(), so an
// operator's code may multiply a tensor's dimensions without checking for overflow.
#pragma once

#include "ir/type.h"

namespace octavo {

// Throws if there are too many axes, or the known extents multiply to an absurd number.
void check_shape(const TensorType& type);

// The size in bytes of a tensor of this type, or 0 if its shape is not static.
int64_t bytes_if_known(const TensorType& type);

// Throws if a tensor of this type is too large to be held in memory.
void check_size(const TensorType& type);

}  // namespace octavo
