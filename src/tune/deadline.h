// Enforces the time limit of tune(). It wraps the caller's observer, whose progress callback then
// also cancels the work when the current deadline has passed.
#pragma once

#include <limits>
#include <mutex>
#include <optional>

#include "base/stopwatch.h"
#include "octavo/error.h"
#include "octavo/progress.h"

namespace octavo {

class Deadline {
 public:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  Deadline(const Observer& caller, std::optional<double> limit_seconds)
      : limit_(limit_seconds.value_or(kNever)), observer_(caller) {
    observer_.progress = [this, report = caller.progress](std::string_view stage, int64_t done,
                                                          int64_t total) {
      if (report && !report(stage, done, total)) cancelled_ = true;
      return !stoppable_ || (!cancelled_ && watch_.seconds() < deadline_);
    };
  }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  const Observer& observer() const { return observer_; }

  // Both are infinite without a limit.
  double limit() const { return limit_; }
  double seconds_left() const { return limit_ - watch_.seconds(); }

  // Sets the deadline, in seconds from construction. Until then there is none, whatever limit() is.
  void stop_at(double deadline) { deadline_ = deadline; }

  // Ignores deadlines and cancellation from now on, for the work that must finish in any case.
  void never_stop() { stoppable_ = false; }

  bool cancelled() const { return cancelled_; }  // Whether the caller's observer cancelled.

  // Reports progress from any thread. Throws ErrorKind::kInterrupted when it is time to stop.
  void check_progress(std::string_view stage, int64_t done, int64_t total) {
    const std::lock_guard lock(mutex_);
    if (!observer_.progress(stage, done, total))
      throw Error(ErrorKind::kInterrupted, "interrupted");
  }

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
