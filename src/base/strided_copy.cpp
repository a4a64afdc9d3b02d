#include "base/strided_copy.h"

#include <cstring>

namespace octavo {
namespace {

template <size_t kSize>
void copy_row(std::byte* to, const std::byte* from, int64_t count, int64_t stride) {
  if (stride == 1) {
    std::memcpy(to, from, count * kSize);
    return;
  }
  const int64_t stride_bytes = stride * static_cast<int64_t>(kSize);
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, from + i * stride_bytes, kSize);
}

}  // namespace

Tensor gather_strided(const Tensor& source, const Shape& shape, const Ints& strides,
                      int64_t offset) {
  Tensor result(source.dtype(), shape);
  if (result.size() == 0) return result;
  const auto size = static_cast<int64_t>(size_of(source.dtype()));
  const auto copy = size == 1   ? copy_row<1>
                    : size == 2 ? copy_row<2>
                    : size == 4 ? copy_row<4>
                                : copy_row<8>;
  // Merge the trailing axes into one row for as long as a single stride can walk them.
  int64_t row = 1;
  int64_t row_stride = 0;
  Shape outer = shape;
  for (; !outer.empty(); outer.pop_back()) {
    const int64_t stride = strides[outer.size() - 1];
    if (row == 1) row_stride = stride;
    if (outer.back() != 1 && stride != row_stride * row) break;
    row *= outer.back();
  }
  Ints index(outer.size(), 0);
  std::byte* to = result.bytes();
  do {
    int64_t from = offset;
    for (size_t axis = 0; axis < outer.size(); ++axis) from += index[axis] * strides[axis];
    copy(to, source.bytes() + from * size, row, row_stride);
    to += row * size;
  } while (next_index(index, outer));
  return result;
}

Tensor transposed(const Tensor& tensor, const Ints& perm) {
  return gather_strided(tensor, permuted(tensor.shape(), perm),
                        permuted(strides_of(tensor.shape()), perm));
}

bool identical(const Tensor& a, const Tensor& b) {
  if (!a || !b) return !a && !b;
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0);
}

}  // namespace octavo
