#include "support/allocations.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<int64_t> allocations{0};

}  // namespace

// The array forms call these.
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(std::max<size_t>(bytes, 1));
}

void* operator new(size_t bytes) {
  void* block = operator new(bytes, std::nothrow);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

int64_t octavo::testing::allocations_in(FunctionRef<void()> body) {
  const int64_t before = allocations;
  body();
  return allocations - before;
}

// The sanitizers have an allocator of their own, of which glibc knows nothing.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

size_t octavo::testing::heap_bytes() {
  const auto sanitizers = &__sanitizer_get_current_allocated_bytes;
  return sanitizers != nullptr ? sanitizers() : mallinfo2().uordblks;
}
