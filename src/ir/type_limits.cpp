#include "ir/type_limits.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace octavo {

void check_shape(const TensorType& type) {
  if (!type.dims) return;
  limits::kAxes.check(type.dims->size(), "a shape");
  int64_t count = 1;
  for (const Dim dim : *type.dims) {
    if (!dim.known()) continue;
    if (dim.value() < 0) fail("shape {} has a negative dimension", to_string(*type.dims));
    if (__builtin_mul_overflow(count, std::max<int64_t>(dim.value(), 1), &count) ||
        count > limits::kShapeElements.max) {
      fail("shape {} has too many elements: the limit is {}", to_string(*type.dims),
           limits::kShapeElements.max);
    }
  }
}

int64_t bytes_if_known(const TensorType& type) {
  if (!type.is_static()) return 0;
  auto bytes = static_cast<int64_t>(size_of(type.dtype));
  for (const Dim dim : *type.dims) bytes *= dim.value();
  return bytes;
}

void check_size(const TensorType& type) {
  if (const int64_t bytes = bytes_if_known(type); bytes > limits::kTensorBytes.max) {
    limits::kTensorBytes.refuse(bytes, to_string(type), "give a smaller `shape` or `batch`");
  }
}

}  // namespace octavo
