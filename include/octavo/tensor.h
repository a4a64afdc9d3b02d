// Tensors and their element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

enum class DType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kBool,
};

// Bytes per element.
size_t size_of(DType dtype);

// NumPy's name for the type, such as "float32".
std::string_view name_of(DType dtype);

template <class T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T>);
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else {
    constexpr DType kByte = std::is_signed_v<T> ? DType::kInt8 : DType::kUInt8;
    constexpr int kLog2Size = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
    return static_cast<DType>(static_cast<int>(kByte) + kLog2Size);
  }
}

using Shape = std::vector<int64_t>;

// A dense row-major array. Copies share their elements; clone() makes new ones.
class Tensor {
 public:
  // A null tensor, which converts to false. A tensor with no elements converts to true.
  Tensor() = default;

  // Allocates zeros, aligned to 64 bytes.
  Tensor(DType dtype, Shape shape);

  // Uses `data`, which must be aligned for its type, without a copy. `owner` keeps it alive; pass
  // none if it outlives the tensor anyway.
  static Tensor view(DType dtype, Shape shape, void* data, std::shared_ptr<void> owner = {});

  // Copies `bytes`, whose size must fit the shape.
  static Tensor from_bytes(DType dtype, Shape shape, std::span<const std::byte> bytes);

  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    return from_bytes(dtype_of<T>(), std::move(shape), std::as_bytes(std::span(values)));
  }

  template <class T>
  static Tensor scalar(T value) {
    return from_bytes(dtype_of<T>(), {}, std::as_bytes(std::span(&value, 1)));
  }

  explicit operator bool() const { return size_ >= 0; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return static_cast<int64_t>(shape_.size()); }
  int64_t size() const { return size_ < 0 ? 0 : size_; }
  size_t byte_size() const { return static_cast<size_t>(size()) * size_of(dtype_); }

  std::byte* bytes() { return data_.get(); }
  const std::byte* bytes() const { return data_.get(); }

  // The elements. Throws unless T is the tensor's type.
  template <class T>
  std::span<T> values() {
    expect(dtype_of<T>());
    return {reinterpret_cast<T*>(bytes()), static_cast<size_t>(size())};
  }
  template <class T>
  std::span<const T> values() const {
    expect(dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes()), static_cast<size_t>(size())};
  }

  // Returns a tensor that shares these elements, under another shape of the same size.
  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

 private:
  void expect(DType dtype) const;

  DType dtype_ = DType::kFloat32;
  Shape shape_;
  int64_t size_ = -1;
  std::shared_ptr<std::byte> data_;
};

}  // namespace octavo
