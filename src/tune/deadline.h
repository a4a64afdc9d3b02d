#pragma once

#include <limits>
#include <mutex>
#include <optional>

#include "base/stopwatch.h"
#include "octavo/error.h"
#include "octavo/progress.h"

namespace octavo {

// Stands between the work of tuning and the caller's observer, and cancels at a deadline too.
class Deadline {
 public:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  Deadline(const Observer& caller, std::optional<double> limit_seconds);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  const Observer& observer() const { return observer_; }

  // Both are infinite without a limit.
  double limit() const { return limit_; }
  double seconds_left() const { return limit_ - watch_.seconds(); }

  // In seconds from the start.
  void stop_at(double deadline) { deadline_ = deadline; }

  // For the little that has to be done whatever happens.
  void never_stop();

  bool cancelled() const { return cancelled_; }  // By the caller.

  // Reports progress from any thread, and throws an Error of kind kInterrupted when it is time to
  // stop.
  void check_progress(std::string_view stage, int64_t done, int64_t total);

 private:
  Stopwatch watch_;
  double limit_;
  double deadline_ = kNever;
  bool cancelled_ = false;
  bool stoppable_ = true;
  Observer observer_;
  std::mutex mutex_;
};

// Runs `work`, and says whether it came to its end rather than being stopped.
template <class Work>
bool ran_to_end(const Work& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInterrupted) throw;
    return false;
  }
}

}  // namespace octavo
