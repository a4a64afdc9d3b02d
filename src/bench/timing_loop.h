// The parts of every timing loop: timing repeated calls, warming up, and deciding when to stop.
#pragma once

#include <cstdint>
#include <vector>

#include "base/function_ref.h"
#include "base/progress.h"
#include "base/stopwatch.h"
#include "octavo/benchmark.h"

namespace octavo {

// Calls `work` until `seconds` have passed, but between `min_calls` and `max_calls` times. Returns
// the milliseconds that each call took.
std::vector<double> time_calls_ms(FunctionRef<void()> work, double seconds, size_t min_calls = 1,
                                  size_t max_calls = SIZE_MAX);

// Calls `work` 1 to 20 times, for up to 0.1 s. First runs make plans, touch memory and wake cores.
inline void warm_up(FunctionRef<void()> work) { time_calls_ms(work, 0.1, 1, 20); }

// Ends a loop once it has reached both the number of runs and the duration in the options.
class RunLimits {
 public:
  // Starts the clock. Throws for a negative limit. If both are 0, they are 10 runs and 2 seconds.
  explicit RunLimits(const BenchmarkOptions& options);

  // Whether both limits are met after `runs` runs. Reports progress, and throws if cancelled.
  bool met(int64_t runs);

  double seconds() const { return watch_.seconds(); }

 private:
  int64_t iterations_;
  double seconds_;
  Progress progress_;
  int64_t percent_ = 0;
  double reported_at_ = 0;
  Stopwatch watch_;
};

}  // namespace octavo
