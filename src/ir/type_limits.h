// Checks tensor types against base/limits.h. Every value of a graph passes check_shape(), so an
// operator's code may multiply a tensor's dimensions without checking for overflow.
#pragma once

#include "ir/type.h"

namespace octavo {

// Throws if there are too many axes, a dimension is negative, or the known dimensions multiply to
// more than limits::kShapeElements. In that product, a dimension of 0 counts as 1.
void check_shape(const TensorType& type);

// The size in bytes of a tensor of this type, or 0 if its shape is not static.
int64_t bytes_if_known(const TensorType& type);

// Throws if the shape is static and the tensor would be larger than limits::kTensorBytes.
void check_size(const TensorType& type);

}  // namespace octavo
