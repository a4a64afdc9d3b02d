// Looking at a float network's inner values, sample by sample.
#pragma once

#include <atomic>
#include <vector>

#include "data/samples.h"
#include "runtime/request.h"

namespace octavo {

struct Probe {
  ValueId value;
  int64_t map_rank = 0;  // If it is wanted with channels last, which is how the engine has maps.
};

class ProbedNetwork {
 public:
  ProbedNetwork(const Graph& graph, const std::vector<Probe>& probes, const Samples& samples,
                Isa isa, int workers);

  // Calls look(probe, tensor) as each becomes ready. Throws, naming the sample, if an input or one
  // of those tensors is not finite.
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
  std::vector<Request> requests_;
  std::atomic<bool> saw_signal_ = false;
};

}  // namespace octavo
