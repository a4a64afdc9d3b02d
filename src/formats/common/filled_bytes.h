// Limits the memory that a model file can ask for beyond its own size. FilledBytes counts the
// tensors that an import makes although the file does not store them (fills, sparse weights), or
// stores them only once. A few bytes can ask for each, so it is their sum that needs a limit.
#pragma once

#include <cstdint>

#include "base/limits.h"
#include "base/shape.h"

namespace octavo {

class FilledBytes {
 public:
  // Call these before making the tensor. They throw once the total passes the limit.
  void add(DType dtype, const Shape& shape) { add(element_count(shape) * size_of(dtype)); }

  void add(uint64_t bytes) {
    total_ += bytes;
    limits::kFilledBytes.check(total_, "the tensors that the file describes without storing them");
  }

  // Counts bytes that are read from a file, but only once their total exceeds the file's size.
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
