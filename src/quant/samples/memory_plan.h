// Divides a limit on the process's memory among weights, worker threads and reconstruction, the
// stage that holds samples in memory to fit the integer weights to them.
#pragma once

#include "ir/graph.h"

namespace octavo {

// Each kind of work includes the one before it.
enum class Work : uint8_t { kCalibrating, kQuantizing, kTuning };

struct MemoryPlan {
  int threads = 0;                    // Those asked for, or fewer if their memory would not fit.
  uint64_t reconstruction_bytes = 0;  // 0 for the default, which is 1 GiB.
};

// The plan depends only on sizes, and reconstruction gets the same bytes for any number of threads,
// so that the quantized model is the same too. `limit` is in bytes; 0 means none. Throws if it is
// too low. `input_bytes` is the size of the inputs of one run, in float.
MemoryPlan plan_memory(uint64_t limit, const Graph& graph, uint64_t input_bytes, Work work,
                       int threads);

}  // namespace octavo
