// Converts between Tensor and octavo_tensor, the struct that the C API and extensions use.
#pragma once

#include "ir/type.h"
#include "octavo/c_types.h"

namespace octavo {

// Unknown dimensions, and an unknown rank, are -1. Throws if there are over 8 axes.
octavo_tensor to_c(const TensorType& type);

// Points at the tensor's elements, and allocates nothing.
octavo_tensor to_c(const Tensor& tensor);

// Both throw if the struct has an invalid type or rank, even -1. In a type, a negative dimension is
// unknown. The view shares the struct's data, and throws if that is null or misaligned.
TensorType type_from_c(const octavo_tensor& tensor);
Tensor view_from_c(const octavo_tensor& tensor);

}  // namespace octavo
