// Assigns offsets in one block of memory, the arena, to tensors that are created and freed in a
// known order. It allocates by best fit, which keeps the arena small and in the cache.
#pragma once

#include <cstdint>
#include <map>

namespace octavo {

class ArenaPlanner {
 public:
  // Takes an aligned free range of this size, and returns its offset. The arena grows if need be.
  int64_t acquire(int64_t bytes);
  void release(int64_t offset, int64_t bytes);  // `bytes` must be what acquire() was given.
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> gaps_;  // The free ranges, from offset to length. No two are adjacent.
  int64_t size_ = 0;
};

}  // namespace octavo
