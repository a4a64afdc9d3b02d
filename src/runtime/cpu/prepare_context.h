// What the CPU's op kernels are prepared from.
#pragma once

#include <optional>
#include <utility>

#include "kernels/kernels.h"
#include "runtime/op_kernel.h"

namespace octavo {

// A node that has at least one output element, and the microkernels of one instruction set.
struct PrepareContext : StaticNode {
  const kernels::Kernels& kernels;
};

// Divides an op kernel's scratch memory into aligned buffers.
class ScratchLayout {
 public:
  // Returns the buffer's offset in bytes.
  int64_t reserve(int64_t bytes) { return std::exchange(size_, size_ + round_up(bytes, 64)); }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

// The microkernels' name for float32, uint8, int8 or int32.
kernels::Element element_of(DType dtype);

}  // namespace octavo
