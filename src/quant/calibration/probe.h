// Observes the inner values of a float network, sample by sample, and checks that they are finite.
#pragma once

#include <atomic>

#include "data/samples.h"
#include "quant/runner/subgraph_runner.h"

namespace octavo {

class ProbedNetwork {
 public:
  ProbedNetwork(const Graph& graph, const std::vector<Probe>& probes, const Samples& samples,
                Isa isa, int workers);

  // Runs one sample, and calls `look` with each probed tensor as soon as it is computed. Throws,
  // naming the sample, if an input or a probed tensor is not finite.
  using Look = FunctionRef<void(size_t probe, const Tensor& tensor, kernels::Extremes extremes)>;
  void run(int64_t sample, int worker, Look look);

  // Whether any input so far was not all zeros.
  bool saw_signal() const { return saw_signal_; }

 private:
  void check_inputs(const std::vector<Tensor>& inputs);

  const Graph& graph_;
  std::vector<Probe> probes_;
  const Samples& samples_;
  Isa isa_;
  SubgraphRunner runner_;
  std::atomic<bool> saw_signal_ = false;
};

}  // namespace octavo
