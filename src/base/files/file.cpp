#include "base/files/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <new>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/files/output_files.h"
#include "base/memory.h"
#include "base/shape.h"

namespace octavo {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

// Unmapping stops every thread, which costs more than copying a small file. The address sanitizer
// also sees the end of a copy, but not that of a mapping.
constexpr size_t kMinMapped = size_t{16} << 10;

// Returns null if the file has fewer than `size` bytes.
std::shared_ptr<std::byte> read_whole(const Descriptor& file, size_t size) {
  constexpr auto kAligned = std::align_val_t{kAlignment};
  const std::shared_ptr<std::byte> data(static_cast<std::byte*>(::operator new(size, kAligned)),
                                        [](std::byte* p) { ::operator delete(p, kAligned); });
  return read_at(file, 0, {data.get(), size}) ? data : nullptr;
}

}  // namespace

Descriptor open_to_read(const std::string& path) {
  note_input(path);
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) fail("{}: cannot open: {}; check the path", path, last_error());
  return file;
}

bool read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        ::pread(file.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return true;
}

MappedFile::MappedFile(const std::string& path, const Descriptor& file) : path_(path) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) fail("{}: cannot read: {}", path, last_error());
  if (S_ISDIR(status.st_mode)) fail("{}: this is a folder; name a file", path);
  if (!S_ISREG(status.st_mode)) fail("{}: this is not a regular file; save it to one first", path);
  size_ = static_cast<size_t>(status.st_size);
  if (size_ == 0) return;
  if (!is_mapped()) {
    data_ = read_whole(file, size_);
    if (!data_) fail("{}: the file was cut short or became unreadable while in use", path);
    return;
  }
  // Private and writable, because tensors hand out mutable elements; the file never changes.
  // Without MAP_NORESERVE, Linux would refuse such a mapping of a file larger than the memory.
  void* start =
      ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED && errno == ENOMEM) at_place(path, [&] { out_of_memory(size_); });
  if (start == MAP_FAILED) fail("{}: cannot read: {}", path, last_error());
  data_ = {static_cast<std::byte*>(start), [size = size_](std::byte* p) { ::munmap(p, size); }};
}

bool MappedFile::is_mapped() const { return size_ >= kMinMapped; }

Tensor MappedFile::tensor_at(uint64_t offset, DType dtype, Shape shape) const {
  const uint64_t length = static_cast<uint64_t>(element_count(shape)) * size_of(dtype);
  if (offset > size_ || length > size_ - offset) {
    fail("{}: {} bytes are wanted at offset {}, but the file has only {}; it may be truncated",
         path_, length, offset, size_);
  }
  if (offset % size_of(dtype) != 0 || length == 0) {
    return Tensor::from_bytes(dtype, std::move(shape), bytes().subspan(offset, length));
  }
  return Tensor::view(dtype, std::move(shape), data_.get() + offset, data_);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat status {};
  if (::stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    fail("{}: cannot write: this is not a regular file; name a file", path_);
  }
  refuse_write_protected(path_);
  file_ = open_nameless(std::filesystem::path(destination_of(path_)).parent_path(), 0666);
  if (file_.get() < 0) cannot_write(path_);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  if (!write_all(file_.get(), bytes)) cannot_write(path_);
}

void AtomicFile::commit() {
  std::array<StagedFile, 1> files = {{{path_, std::move(file_)}}};
  deliver(files);
}

void AtomicFile::commit_with(AtomicFile& other) {
  std::array<StagedFile, 2> files = {
      {{other.path_, std::move(other.file_)}, {path_, std::move(file_)}}};
  deliver(files);
}

void write_file(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace octavo
