// Reading files by mapping them, and writing them atomically. Errors start with the path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/files/staged_file.h"
#include "octavo/tensor.h"

namespace octavo {

Descriptor open_to_read(const std::string& path);

// Fills `bytes` from `offset` on. Returns false if the file is too short or cannot be read.
bool read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> bytes);

// A whole file in memory. Copies share the mapping.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path) : MappedFile(path, open_to_read(path)) {}
  MappedFile(const std::string& path, const Descriptor& file);

  std::span<const std::byte> bytes() const { return {data_.get(), size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_.get()), size_}; }
  size_t size() const { return size_; }

  // False for a file under 16 KiB, which is copied instead. Dropping its pages would lose the data.
  bool is_mapped() const;

  // The tensor that is stored at `offset`, sharing the mapping where its alignment allows.
  // Throws if the file is too short.
  Tensor tensor_at(uint64_t offset, DType dtype, Shape shape) const;

 private:
  std::string path_;
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

// Writes to a file beside `path` that takes its place on commit(), or later if an OutputFiles
// object holds it back. Without a commit nothing is left behind, and an earlier file at `path`
// stays as it was.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  uint64_t size() const { return size_; }
  void commit();
  // Commits both files. If either cannot take its place, neither does.
  void commit_with(AtomicFile& other);

 private:
  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0;
};

// Writes a whole file through an AtomicFile.
void write_file(const std::string& path, std::string_view contents);

}  // namespace octavo
