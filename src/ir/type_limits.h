// Holding types to base/limits.h. Every value of a graph passes the first check, so the code of an
// operator may multiply any of a tensor's extents with each other without fear of overflow.
#pragma once

#include "ir/type.h"

namespace octavo {

// Throws if there are too many axes, or the known extents multiply to an absurd number.
void check_shape(const TensorType& type);

// The bytes of a tensor of this type, or 0 if its shape is open.
int64_t bytes_if_known(const TensorType& type);

// Throws if a tensor of this type is too large to be held in memory.
void check_size(const TensorType& type);

}  // namespace octavo
