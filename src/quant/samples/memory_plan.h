#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace octavo {

// Each includes the one before it.
enum class Work : uint8_t { kCalibrating, kFitting, kTuning };

struct MemoryNeeds {
  uint64_t input_bytes = 0;  // Of one run.
  Work work = Work::kFitting;
};

struct MemoryPlan {
  int threads = 0;
  uint64_t fitting_bytes = 0;  // 0 for the default.
};

// Shares out a limit on the whole process. It goes by sizes alone, and fitting gets the same for
// any number of threads, so that the result is the same too. Throws if the limit is too low.
MemoryPlan plan_memory(uint64_t limit, const Graph& graph, const MemoryNeeds& needs, int threads);

}  // namespace octavo
