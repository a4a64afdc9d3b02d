// The samples that fitting holds in memory.
#pragma once

#include <vector>

#include "base/threads/thread_pool.h"
#include "quant/weighted_layer.h"

namespace octavo {

struct ReconstructionSet {
  std::vector<std::vector<Tensor>> inputs;  // Empty if not even one sample fits.
  Strings names;
  std::vector<Shape> shapes;  // Of each layer's input on the first sample, with channels last.
  uint64_t im2col_bytes = 0;  // What is left of the memory for one layer's patches.

  // So many of the inputs fit the first layers, whose large maps give patches enough.
  int64_t for_large_maps = 64;

  // Valid while this is.
  Samples samples() const;
};

// Takes samples at even intervals, as many as are worth their time and fit in the memory limit. The
// choice does not depend on the threads. There must be at least one.
ReconstructionSet take_reconstruction_set(const Graph& graph, const Samples& samples,
                                          const QuantizerOptions& options, ThreadPool& pool);

}  // namespace octavo
