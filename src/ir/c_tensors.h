// Converts between Tensor and octavo_tensor, the struct that the C API and extensions use.
#pragma once

#include "ir/type.h"
#include "octavo/c_types.h"

namespace octavo {

// Unknown dimensions, and an unknown rank, are -1. Throws if there are over 8 axes.
octavo_tensor to_c(const TensorType& type);

// Points at the tensor's elements, and allocates nothing.
octavo_tensor to_c(const Tensor& tensor);

// Both throw if the element type is invalid, or the rank is not 0 to 8. type_from_c() takes a
// negative dimension as unknown. view_from_c() shares the struct's data, and throws if that is null
// or misaligned.
TensorType type_from_c(const octavo_tensor& tensor);
Tensor view_from_c(const octavo_tensor& tensor);

}  // namespace octavo
