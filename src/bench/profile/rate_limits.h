#pragma once

#include "octavo/inference.h"
#include "octavo/profile.h"

namespace octavo {

// Times the engine's own gemm, with its instruction set and on all its threads at once. The options
// must be resolved. It takes about 30 ms.
RateLimits measure_rate_limits(const CompileOptions& engine);

}  // namespace octavo
