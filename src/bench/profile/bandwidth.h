// The memory side of a roofline (Williams, Waterman and Patterson, 2009): how fast this machine
// moves a working set of a given size. Data that is used again and again stays in the nearest
// cache that holds it, so the measurement finds that cache without knowing its size.
#pragma once

#include <cstdint>
#include <map>

#include "base/threads/thread_pool.h"

namespace octavo {

class Bandwidths {
 public:
  explicit Bandwidths(ThreadPool& pool) : pool_(pool) {}

  // The rate on all threads together, each with its part of the bytes: at most 128 MiB in all, and
  // at least 16 KiB each. A part is rounded down to 1 or 1.5 times a power of two, so the rate errs
  // on the high side. Each size is measured once.
  double gb_per_s(int64_t bytes);

 private:
  ThreadPool& pool_;
  std::map<uint64_t, double> measured_;
};

}  // namespace octavo
