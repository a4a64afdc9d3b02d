// What the CPU's op kernels are prepared from.
#pragma once

#include <optional>
#include <utility>

#include "kernels/isa.h"
#include "runtime/op_kernel.h"

namespace octavo {

// A node that has at least one output element, and the CPU that will run it.
struct PrepareContext : StaticNode {
  const CpuInfo& cpu;
};

inline constexpr int64_t kFloatBytes = sizeof(float);

inline int64_t element_bytes(DType dtype) { return static_cast<int64_t>(size_of(dtype)); }

// Returns the size of a piece, rounded up, when `total` is cut evenly into as few pieces of at most
// `max` as possible.
inline int64_t even_piece(int64_t total, int64_t max) {
  return ceil_div(total, ceil_div(total, max));
}

// Divides an op kernel's scratch memory into aligned buffers.
class ScratchLayout {
 public:
  // Returns the buffer's offset in bytes.
  int64_t reserve(int64_t bytes) { return std::exchange(size_, size_ + round_up(bytes, 64)); }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

// Makes an op kernel of a function object, whose properties() fills in all fields except `run`.
template <class Function>
OpKernel to_op_kernel(Function run) {
  OpKernel kernel = run.properties();
  kernel.run = std::move(run);
  return kernel;
}

// The microkernels' name for float32, uint8, int8, int16 or int32.
kernels::Element element_of(DType dtype);

}  // namespace octavo
