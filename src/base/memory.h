#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include "base/threads/fork.h"

namespace octavo {

inline constexpr size_t kAlignment = 64;

// Zeroed memory, aligned to kAlignment and followed by at least kAlignment readable bytes.
// Pages that are never touched cost nothing. Throws if the memory is not to be had.
std::shared_ptr<std::byte> allocate(size_t bytes);

// The same, for memory that every inference streams through: blocks are cut one after another from
// huge pages, where the system has them, which spares the CPU most of its address translations. A
// stretch of pages goes back when all its blocks have. Thread-safe.
class HugePages {
 public:
  std::shared_ptr<std::byte> allocate(size_t bytes);

 private:
  ForkSafeMutex mutex_;
  std::shared_ptr<std::byte> stretch_;
  size_t used_ = 0;
  size_t size_ = 0;
  size_t total_ = 0;
};

}  // namespace octavo
