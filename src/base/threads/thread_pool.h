// A fork-join thread pool with work stealing, for parallel loops.
#pragma once

#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace octavo {

// The number of cores that this process may use, by its affinity and its container's CPU quota.
int available_cores();

// Runs one loop at a time. The calling thread takes part, as worker 0.
//
// Each worker starts on its own contiguous range of the tasks, so that successive layers find their
// rows in the same core's cache, and then steals from the others. Workers spin briefly between
// loops, and then sleep. In a forked child, the calling thread runs all the tasks.
class ThreadPool {
 public:
  using Body = FunctionRef<void(int64_t task, int worker)>;

  // 0 threads means available_cores().
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  // Calls `body` for every task in [0, count) and returns when all are done. If tasks throw, the
  // rest may be skipped, and the exception of the lowest task is thrown here. Never call it from a
  // task, or from two threads at once.
  void parallel_for(int64_t count, Body body);

 private:
  struct State;

  int size_;
  std::unique_ptr<State> state_;
};

}  // namespace octavo
