// Limits the memory that a model file can ask for beyond its own size. FilledBytes counts the
// tensors that an import makes although the file does not store them (fills, sparse weights), and
// repeated copies of stored ones. Each costs the file only a few bytes, so their sum is limited.
#pragma once

#include <cstdint>

#include "base/limits.h"
#include "base/shape.h"

namespace octavo {

class FilledBytes {
 public:
  // Call these before making the tensor. They throw once the sum exceeds limits::kFilledBytes.
  void add(DType dtype, const Shape& shape) { add(element_count(shape) * size_of(dtype)); }

  void add(uint64_t bytes) {
    total_ += bytes;
    limits::kFilledBytes.check(total_, "the tensors that the file describes without storing them");
  }

  // For tensors that are read from a file, where many may point to the same bytes. The first
  // `file_size` bytes of all such reads are free, and the rest count as in add().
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
