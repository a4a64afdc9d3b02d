// Releases the pages of a mapped model file, whose weights are not needed once they are packed.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/files/file.h"

namespace octavo {

// A mapped file whose bytes nobody writes to, so that its pages can be dropped at any time.
class ConstantFile {
 public:
  explicit ConstantFile(const std::string& path);
  ~ConstantFile();
  ConstantFile(const ConstantFile&) = delete;
  ConstantFile& operator=(const ConstantFile&) = delete;

  std::span<const std::byte> bytes() const { return file_.bytes(); }

 private:
  MappedFile file_;
};

// If `bytes` lie in a ConstantFile, takes the pages around them out of the process's memory. They
// come back when they are next read. Other memory, and any range under 16 KiB, is left alone.
void release_pages(std::span<const std::byte> bytes);

}  // namespace octavo
