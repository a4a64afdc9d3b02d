// What a process must know after fork(), which copies only the thread that calls it.
#pragma once

#include <cstdint>
#include <mutex>

namespace octavo {

// Made beside threads, to tell later whether they still exist.
class ProcessMark {
 public:
  ProcessMark();

  // Whether this is a child of the process that made the mark.
  bool is_inherited() const;

 private:
  uint64_t generation_;
};

// fork() waits until no thread holds one of these, so a child never inherits it locked.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

}  // namespace octavo
