// Observes the inner values of a float network on all samples, and checks that they are finite.
#pragma once

#include <functional>

#include "base/threads/thread_pool.h"
#include "quant/network/quantized_graph.h"
#include "quant/runner/subgraph_runner.h"

namespace octavo {

// Lets another stage observe tensors during calibration's pass over the samples. `visit` is called
// from several threads with each probed tensor, and `probe` is an index into `probes`.
struct Onlooker {
  std::vector<Probe> probes;
  std::function<void(int64_t sample, size_t probe, const Tensor&)> visit;
};

// probe_samples() runs the samples in parallel, reports progress under the title `stage`, and calls
// `visit` with each probed tensor as soon as it is computed, from several threads. `probe` is an
// index into `probes`. Returns whether any input was not all zeros. Throws, naming the sample, if
// an input or a probed tensor is not finite.
using ProbeVisitor =
    FunctionRef<void(int64_t sample, size_t probe, const Tensor&, kernels::Extremes)>;
bool probe_samples(const Graph& graph, const std::vector<Probe>& probes, const Samples& samples,
                   const QuantizerOptions& options, ThreadPool& pool, const std::string& stage,
                   ProbeVisitor visit);

}  // namespace octavo
