#include "base/shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace octavo {

int64_t element_count(std::span<const int64_t> extents) {
  constexpr int64_t kLimit = limits::kShapeElements.max;
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : extents) {
    if (extent < 0) fail("shape {} has a negative dimension", to_string(extents));
    empty = empty || extent == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) || count > kLimit) {
      fail("shape {} has too many elements", to_string(extents));
    }
  }
  return empty ? 0 : count;
}

int64_t element_count(const Shape& shape, int64_t begin, int64_t end) {
  OCTAVO_ASSERT(0 <= begin && begin <= end && end <= std::ssize(shape));
  return element_count(std::span(shape).subspan(begin, end - begin));
}

Ints strides_of(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (int64_t i = std::ssize(shape) - 1; i > 0; --i) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

Ints broadcast_strides(const Shape& shape, const Shape& target) {
  OCTAVO_ASSERT(shape.size() <= target.size());

  const size_t lead = target.size() - shape.size();
  Ints strides(target.size(), 0);
  for (int64_t i = std::ssize(shape) - 1, stride = 1; i >= 0; stride *= shape[i--]) {
    strides[lead + i] = shape[i] == 1 ? 0 : stride;
  }
  return strides;
}

bool next_index(Ints& index, const Shape& shape) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints iota(int64_t count) {
  Ints values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = i;
  return values;
}

Ints inverse_permutation(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

Ints to_channels_last(int64_t rank) {
  Ints perm = iota(rank);
  if (rank > 2) std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return perm;
}

Ints to_channels_first(int64_t rank) { return inverse_permutation(to_channels_last(rank)); }

std::string to_string(std::span<const int64_t> values) {
  return fmt::format("[{}]", fmt::join(values, ","));
}

}  // namespace octavo
