#include "quant/samples/memory_plan.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace octavo {
namespace {

// These are what benchmarks/quantize_cost.py finds, with room to spare.
constexpr uint64_t kMegabyte = 1000000;
constexpr uint64_t kProgramBytes = 32 * kMegabyte;
constexpr uint64_t kWorkerBytes = 2 * kMegabyte;
constexpr uint64_t kWorkerBytesPerInputByte = 32;
constexpr uint64_t kBytesPerChannel = 1000;  // Of statistics, and of their text in a recipe.
constexpr uint64_t kMaxReconstructionBytes = uint64_t{1} << 30;  // The default.

// A table is held as it was read. A matrix is also optimized and packed for the engine, and a
// convolution's filters may be transformed too. Quantizing adds the integers, in several forms.
// Tuning holds the float network and several candidates, packed, and the integers of earlier ones.
uint64_t bytes_for_weights(const Graph& graph, Work work) {
  const uint64_t more_copies = work == Work::kTuning ? 7 : work == Work::kQuantizing ? 1 : 0;
  uint64_t bytes = 0;
  std::set<ValueId> counted;
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.inputs) {
      const Tensor* constant = graph.constant(id);
      if (constant == nullptr || !counted.insert(id).second) continue;
      const uint64_t copies = node.op.name() == "Gather" ? 1 : constant->rank() > 2 ? 4 : 3;
      // Narrower weights are widened, and kept as they were too.
      const uint64_t narrow = constant->dtype() == DType::kFloat32 ? 0 : constant->byte_size();
      if (constant->rank() > 1 && copies > 1) bytes += kBytesPerChannel * constant->shape()[0];
      bytes += (copies + more_copies) * sizeof(float) * constant->size() + narrow;
    }
    for (const Subgraph& body : node.op.subgraphs()) bytes += bytes_for_weights(*body, work);
  }
  return bytes;
}

}  // namespace

MemoryPlan plan_memory(uint64_t limit, const Graph& graph, uint64_t input_bytes, Work work,
                       int threads) {
  if (limit == 0) return {threads};
  const uint64_t fixed = kProgramBytes + bytes_for_weights(graph, work);
  const uint64_t worker = kWorkerBytes + kWorkerBytesPerInputByte * input_bytes;
  // Of what is left, the workers get one share and reconstruction gets two. Tuning takes as many
  // again, for its cache and for refitting its candidates.
  const uint64_t shares = work == Work::kTuning ? 6 : work == Work::kQuantizing ? 3 : 1;
  const uint64_t min_bytes = fixed + shares * worker;
  if (limit < min_bytes) {
    fail("a memory limit of {} MB is too low for this model; it needs {} MB", limit / kMegabyte,
         min_bytes / kMegabyte + 1);
  }
  const uint64_t share = (limit - fixed) / shares;
  return {static_cast<int>(std::min<uint64_t>(threads, share / worker)),
          std::min(shares > 1 ? 2 * share : 0, kMaxReconstructionBytes)};
}

}  // namespace octavo
