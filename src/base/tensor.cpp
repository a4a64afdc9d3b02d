#include "octavo/tensor.h"

#include <cstring>

#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/shape.h"

namespace octavo {

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)) {
  if (static_cast<int64_t>(byte_size()) > limits::kTensorBytes.max) {
    limits::kTensorBytes.refuse(byte_size(), std::string(name_of(dtype)) + to_string(shape_),
                                "give a smaller `shape` or `batch`");
  }
  data_ = allocate(byte_size());
}

Tensor Tensor::view(DType dtype, Shape shape, void* data, std::shared_ptr<void> owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = std::shared_ptr<std::byte>(std::move(owner), static_cast<std::byte*>(data));
  return tensor;
}

Tensor Tensor::from_bytes(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  const size_t needed = static_cast<size_t>(element_count(shape)) * size_of(dtype);
  if (bytes.size() != needed) {
    fail("a {} tensor of shape {} needs {} bytes, but {} were given", name_of(dtype),
         to_string(shape), needed, bytes.size());
  }
  Tensor tensor(dtype, std::move(shape));
  if (needed > 0) std::memcpy(tensor.bytes(), bytes.data(), needed);
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) {
    fail("cannot reshape {} to {}: the sizes differ", to_string(shape_), to_string(shape));
  }
  Tensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::clone() const {
  return *this ? from_bytes(dtype_, shape_, {bytes(), byte_size()}) : Tensor();
}

void Tensor::expect(DType dtype) const {
  if (dtype != dtype_) fail("expected a {} tensor, but it is {}", name_of(dtype), name_of(dtype_));
}

}  // namespace octavo
