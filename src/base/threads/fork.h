// Surviving fork(), whose child has only the calling thread and inherits every lock as it was.
#pragma once

#include <cstdint>
#include <mutex>

namespace octavo {

// A member for objects that own threads, by which they tell whether those threads still exist.
class ForkDetector {
 public:
  ForkDetector();

  // Returns whether this process is a forked child of the one that constructed the object.
  bool has_forked() const;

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
