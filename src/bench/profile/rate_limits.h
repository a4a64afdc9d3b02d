// Measures this CPU's peak rate of arithmetic, against which a profile rates each step.
#pragma once

#include "octavo/inference.h"
#include "octavo/profile.h"

namespace octavo {

// Times the engine's GEMM kernel on data in the L1 cache, on all threads at once, for about 30 ms.
// `engine` must name its instruction set and its number of threads: see resolved().
RateLimits measure_rate_limits(const CompileOptions& engine);

}  // namespace octavo
