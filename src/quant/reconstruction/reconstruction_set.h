// The samples that equalization and reconstruction (fitting integer weights) hold in memory.
#pragma once

#include "base/threads/thread_pool.h"
#include "quant/network/weighted_layer.h"

namespace octavo {

struct ReconstructionSet {
  std::vector<std::vector<Tensor>> inputs;  // [sample][graph input]. Empty if memory holds none.
  Strings names;                            // Of the samples, for messages.
  std::vector<Shape> shapes;  // Of each WeightedLayer's input on the first sample, channels last.
  uint64_t im2col_bytes = 0;  // The memory that is reserved for one layer's im2col rows.

  // Early layers have large feature maps, so they are fitted to only this many samples. The others
  // join at the first layer that would get too few im2col rows without them.
  int64_t for_large_maps = 64;

  Ints indices;  // Of the inputs among all the samples, in rising order.

  // The result refers to this set, which must outlive it.
  Samples samples() const;
};

// Takes samples at even intervals: up to 256, or up to 48 for the largest networks, and fewer if
// they do not fit in the memory limit. The choice does not depend on the threads. `samples` must
// not be empty.
ReconstructionSet take_reconstruction_set(const Graph& graph, const Samples& samples,
                                          const QuantizerOptions& options, ThreadPool& pool);

}  // namespace octavo
