// Copying elements out of strided views, as Transpose, Slice and Expand do.
#pragma once

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

// Returns a tensor of `shape` with result[index] = source[offset + dot(index, strides)]. The offset
// and strides count elements, and every position must lie within `source`.
Tensor gather_strided(const Tensor& source, const Shape& shape, const Ints& strides,
                      int64_t offset = 0);

Tensor transposed(const Tensor& tensor, const Ints& perm);

// Whether the types, shapes and bytes are all the same.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace octavo
