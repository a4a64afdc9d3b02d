#pragma once

#include <cstdint>

#include "base/limits.h"
#include "base/shape.h"

namespace octavo {

// Counts the tensors that one import makes although the file does not store them, or stores them
// only once. A few bytes can ask for each, so it is their sum that needs a limit.
class FilledBytes {
 public:
  // Call it before making the tensor. Throws once they are too many.
  void add(DType dtype, const Shape& shape) { add(element_count(shape) * size_of(dtype)); }

  void add(uint64_t bytes) {
    total_ += bytes;
    limits::kFilledBytes.check(total_, "the tensors that the file describes without storing them");
  }

  // For `bytes` that are read from a file: only those count that it is too small to hold as well.
  void add_read(uint64_t bytes, uint64_t file_size) {
    read_ += bytes;
    if (read_ <= file_size) return;
    add(read_ - file_size);
    read_ = file_size;
  }

 private:
  uint64_t total_ = 0;
  uint64_t read_ = 0;
};

}  // namespace octavo
