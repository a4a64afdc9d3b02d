#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/fatal_error.h"

namespace octavo {
namespace {

constexpr size_t kPage = size_t{2} << 20;

// Below this size, huge pages gain a few percent at most. They cost memory and, in a virtual
// machine that has handed them back to its host, tens of milliseconds at the first touch.
constexpr size_t kMinForHugePages = 16 * kPage;

// Asks for transparent huge pages in the part of a block that is aligned to them.
void advise_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(kPage, kPage, block, bytes))
    ::madvise(block, bytes / kPage * kPage, MADV_HUGEPAGE);
#endif
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t bytes) {
  size_t space = bytes + 2 * kAlignment;
  void* block = std::calloc(space, 1);
  if (block == nullptr) out_of_memory(bytes);
  // A block this large, such as a photograph's, is mapped anew each time, with a fault for each
  // page.
  if (bytes >= kMinForHugePages) advise_huge_pages(block, space);
  void* start = block;
  std::align(kAlignment, bytes, start, space);
  return {static_cast<std::byte*>(start), [block](std::byte*) { std::free(block); }};
}

std::shared_ptr<std::byte> HugePages::allocate(size_t bytes) {
  constexpr size_t kMinSlab = 8 * kPage;
  const size_t length = (bytes + 2 * kAlignment - 1) / kAlignment * kAlignment;
  const std::lock_guard lock(mutex_);
  total_ += length;
  if (total_ < kMinForHugePages) return octavo::allocate(bytes);
  if (length > size_ - used_) {
    const size_t size = std::max(kMinSlab, (length + kPage - 1) / kPage * kPage);
    const size_t mapped = size + kPage;
    void* block =
        ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return octavo::allocate(bytes);
    void* start = block;
    size_t space = mapped;
    std::align(kPage, size, start, space);
    advise_huge_pages(start, size);
    slab_ = {static_cast<std::byte*>(start), [=](std::byte*) { ::munmap(block, mapped); }};
    used_ = 0;
    size_ = size;
  }
  used_ += length;
  return {slab_, slab_.get() + used_ - length};
}

}  // namespace octavo
