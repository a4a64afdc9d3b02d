#include "bench/timing_loop.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace octavo {

std::vector<double> time_calls_ms(FunctionRef<void()> work, double seconds, size_t min_calls,
                                  size_t max_calls) {
  std::vector<double> times;
  const Stopwatch total;
  while (times.size() < min_calls || (times.size() < max_calls && total.seconds() < seconds)) {
    const Stopwatch call;
    work();
    times.push_back(1000 * call.seconds());
  }
  return times;
}

RunLimits::RunLimits(const BenchmarkOptions& options)
    : iterations_(options.iterations),
      seconds_(options.seconds),
      progress_(options.observer, "timing, in percent", 100) {
  if (iterations_ < 0 || seconds_ < 0 || !std::isfinite(seconds_)) {
    fail("{} runs and {} seconds were asked for; give limits of 0 or more", iterations_, seconds_);
  }
  if (iterations_ == 0 && seconds_ == 0) {
    iterations_ = 10;
    seconds_ = 2;
  }
}

bool RunLimits::met(int64_t runs) {
  constexpr double kReportSeconds = 0.05;
  const double now = seconds();
  const auto share = [](double done, double limit) { return done < limit ? done / limit : 1; };
  const double done = std::min(share(static_cast<double>(runs), static_cast<double>(iterations_)),
                               share(now, seconds_));
  const auto percent = static_cast<int64_t>(100 * done);
  if (percent > percent_ || now > reported_at_ + kReportSeconds) {
    reported_at_ = now;
    progress_.advance(percent - std::exchange(percent_, percent));
  }
  return done == 1;
}

}  // namespace octavo
