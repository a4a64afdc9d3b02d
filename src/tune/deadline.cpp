#include "tune/deadline.h"

namespace octavo {

Deadline::Deadline(const Observer& caller, std::optional<double> limit_seconds)
    : limit_(limit_seconds.value_or(kNever)), observer_(caller) {
  observer_.progress = [this, report = caller.progress](std::string_view stage, int64_t done,
                                                        int64_t total) {
    if (report && !report(stage, done, total)) cancelled_ = true;
    return !stoppable_ || (!cancelled_ && watch_.seconds() < deadline_);
  };
}

void Deadline::never_stop() { stoppable_ = false; }

void Deadline::check_progress(std::string_view stage, int64_t done, int64_t total) {
  const std::lock_guard lock(mutex_);
  if (!observer_.progress(stage, done, total)) throw Error(ErrorKind::kInterrupted, "interrupted");
}

}  // namespace octavo
