// Reporting progress, warnings and notes to an Observer (octavo/progress.h).
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "octavo/progress.h"

namespace octavo {

// Counts the finished units of one stage of work for an Observer, from any number of threads.
class Progress {
 public:
  Progress(const Observer& observer, std::string stage, int64_t total);

  // Throws an Error of kind kInterrupted if the observer cancels.
  void advance(int64_t steps = 1);

 private:
  const Observer& observer_;
  std::string stage_;
  int64_t total_;
  int64_t done_ = 0;
  std::mutex mutex_;
};

void warn(const Observer& observer, std::string_view message);

inline void note(const Observer& observer, std::string_view message) {
  if (observer.note) observer.note(message);
}

}  // namespace octavo
