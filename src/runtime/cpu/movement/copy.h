// The strided copy that Transpose, Slice, Concat and their like are made of.
#pragma once

#include "runtime/cpu/prepare_context.h"
#include "runtime/cpu/strided_walk.h"

namespace octavo {

// Copies a box of `shape` elements from one strided view to another, with any strides. It is
// fastest if both views are dense along the last axis, or if it can transpose 1- or 4-byte
// elements.
class Copy {
 public:
  struct View {
    Ints strides;  // In elements, like the offset.
    int64_t offset = 0;
  };

  Copy(const kernels::Kernels& kernels, DType dtype, Shape shape, View from, View to);

  void operator()(const KernelContext& context, const std::byte* from, std::byte* to) const;

 private:
  void copy_block(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) const;

  const kernels::Kernels& kernels_;
  int64_t size_;
  int64_t from_offset_;
  int64_t to_offset_;
  StridedWalk walk_;  // In bytes. The last two axes are the rows and columns of a block.
  bool transposes_ = false;
};

}  // namespace octavo
