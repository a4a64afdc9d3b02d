// Converts between Tensor and octavo_tensor, the struct that the C API and extensions use.
#pragma once

#include "ir/type.h"
#include "octavo/c_types.h"

namespace octavo {

// Unknown dimensions, and an unknown rank, are -1. Throws if there are too many axes.
octavo_tensor to_c(const TensorType& type);

// Points at the tensor's elements, and allocates nothing.
octavo_tensor to_c(const Tensor& tensor);

// Both throw if the struct has an invalid type, rank or dimension.
TensorType type_from_c(const octavo_tensor& tensor);
Tensor view_from_c(const octavo_tensor& tensor);

}  // namespace octavo
