#include "session/inputs/concat.h"

#include <algorithm>

#include "base/error.h"
#include "base/strided_copy.h"
#include "ir/type.h"

namespace octavo {

Tensor concatenated(const std::vector<Tensor>& parts, int64_t axis) {
  const Tensor& first = parts.front();
  if (parts.size() == 1) return first;
  Shape shape = first.shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) {
    Shape others = part.shape();
    if (part.rank() == first.rank()) others[axis] = shape[axis];
    if (others != shape || part.dtype() != first.dtype()) {
      fail("{} and {} cannot be joined in one batch", to_string(type_of(first)),
           to_string(type_of(part)));
    }
    shape[axis] += part.shape()[axis];
  }
  Tensor joined(first.dtype(), shape);
  concatenate_into(parts, axis, joined);
  return joined;
}

void concatenate_into(const std::vector<Tensor>& parts, int64_t axis, Tensor& joined) {
  const auto rows = static_cast<size_t>(element_count(joined.shape(), 0, axis));
  std::byte* next = joined.bytes();
  for (size_t row = 0; row < rows; ++row) {
    for (const Tensor& part : parts) {
      const size_t row_bytes = part.byte_size() / rows;
      next = std::copy_n(part.bytes() + row * row_bytes, row_bytes, next);
    }
  }
}

Tensor part_of(const Tensor& tensor, int64_t axis, int64_t index, int64_t count) {
  Shape shape = tensor.shape();
  const Ints strides = strides_of(shape);
  shape[axis] /= count;
  return gather_strided(tensor, shape, strides, index * shape[axis] * strides[axis]);
}

}  // namespace octavo
