// How long to warm up and how long to time, for benchmark() and profile().
#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "base/progress.h"
#include "base/stopwatch.h"
#include "octavo/benchmark.h"

namespace octavo {

// Calls `round` at least once. The first runs make plans, fault in memory and wake the cores.
void warm_up(FunctionRef<void()> round);

class RunLimits {
 public:
  // Starts the clock. Throws for a limit that is negative.
  explicit RunLimits(const BenchmarkOptions& options);

  // Whether both limits are met after so many runs. Reports progress, and throws if cancelled.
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
