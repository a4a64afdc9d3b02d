// Concatenates tensors along a batch axis, and splits them again.
#pragma once

#include <cstdint>
#include <vector>

#include "octavo/tensor.h"

namespace octavo {

// Throws unless the parts have the same type, and the same size on every axis other than `axis`.
Tensor concatenated(const std::vector<Tensor>& parts, int64_t axis);

// Copies the parts into `joined`, which has the type and shape that concatenated() would give.
void concatenate_into(const std::vector<Tensor>& parts, int64_t axis, Tensor& joined);

// Splits `tensor` into `count` equal parts along `axis`, and returns part `index`.
Tensor part_of(const Tensor& tensor, int64_t axis, int64_t index, int64_t count);

}  // namespace octavo
