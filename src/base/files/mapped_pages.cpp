#include "base/files/mapped_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/threads/fork.h"

namespace octavo {
namespace {

struct OpenFiles {
  ForkSafeMutex mutex;
  std::vector<const ConstantFile*> files;
};

// Never destroyed, because a model in a static variable may outlive it.
OpenFiles& open_files() {
  static auto* const all = new OpenFiles;
  return *all;
}

uintptr_t address_of(std::span<const std::byte> bytes) {
  return reinterpret_cast<uintptr_t>(bytes.data());
}

}  // namespace

ConstantFile::ConstantFile(const std::string& path) : file_(path) {
  if (!file_.is_mapped()) return;
  const std::lock_guard lock(open_files().mutex);
  open_files().files.push_back(this);
}

ConstantFile::~ConstantFile() {
  const std::lock_guard lock(open_files().mutex);
  std::erase(open_files().files, this);
}

void release_pages(std::span<const std::byte> bytes) {
  // Linux maps this much around each page that is read. It is a multiple of any size of page.
  constexpr size_t kWindow = size_t{64} << 10;
  if (bytes.size() < kWindow / 4) return;
  const std::lock_guard lock(open_files().mutex);
  for (const ConstantFile* file : open_files().files) {
    const std::span<const std::byte> whole = file->bytes();
    const size_t offset = address_of(bytes) - address_of(whole);
    if (offset >= whole.size()) continue;
    const size_t begin = offset / kWindow * kWindow;
    const size_t end = std::min(offset + bytes.size(), whole.size());
    ::madvise(const_cast<std::byte*>(whole.data()) + begin, end - begin, MADV_DONTNEED);
  }
}

}  // namespace octavo
