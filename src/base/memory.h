// Aligned, zeroed memory for tensors and for the engine's buffers.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include "base/threads/fork.h"

namespace octavo {

inline constexpr size_t kAlignment = 64;

// Returns zeroed memory, aligned to kAlignment and followed by at least kAlignment readable bytes.
// Pages that are never touched cost nothing. Throws if memory runs out.
std::shared_ptr<std::byte> allocate(size_t bytes);

// A thread-safe bump allocator with the guarantees of allocate(), for memory that every inference
// streams through. Once 32 MiB have been asked for in all, it cuts blocks from slabs of transparent
// huge pages, where the system has them, which avoids most TLB misses. A slab is unmapped when all
// of its blocks have been freed and the allocator has moved on to another, or is gone.
class HugePages {
 public:
  std::shared_ptr<std::byte> allocate(size_t bytes);

 private:
  ForkSafeMutex mutex_;
  std::shared_ptr<std::byte> slab_;
  size_t used_ = 0;
  size_t size_ = 0;
  size_t total_ = 0;
};

}  // namespace octavo
