// Arithmetic on concrete shapes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "octavo/tensor.h"

namespace octavo {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// Multiplies the sizes of the axes. Throws if one is negative, or the product exceeds 2^48.
int64_t element_count(std::span<const int64_t> extents);

// The product of shape[begin, end).
int64_t element_count(const Shape& shape, int64_t begin, int64_t end);

// Row-major strides, in elements.
Ints strides_of(const Shape& shape);

// Strides that read a tensor of `shape` as if it were broadcast to `target`: 0 on stretched axes.
Ints broadcast_strides(const Shape& shape, const Shape& target);

// Steps `index` through `shape` in row-major order. Returns false when it wraps round to zeros.
bool next_index(Ints& index, const Shape& shape);

// Maps an axis in [-rank, rank) to [0, rank). Throws if it is out of range.
int64_t normalize_axis(int64_t axis, int64_t rank);

// Returns 0, 1, ..., count - 1.
Ints iota(int64_t count);

// result[i] = items[perm[i]], as Transpose does to a shape.
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& perm) {
  std::vector<T> result;
  result.reserve(perm.size());
  for (const int64_t axis : perm) result.push_back(items[axis]);
  return result;
}

Ints inverse_permutation(const Ints& perm);

// The permutations from N,C,spatial... to N,spatial...,C and back.
Ints to_channels_last(int64_t rank);
Ints to_channels_first(int64_t rank);

// Returns text such as "[1,3,224,224]".
std::string to_string(std::span<const int64_t> values);

// Returns the shape without its axes of size 1.
inline Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace octavo
