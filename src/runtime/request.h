// A request holds the state of one inference. It is the runtime's entry point.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "runtime/program.h"

namespace octavo {

class Executor;
class ThreadPool;

// A step is the run of one node of the compiled graph, as a profile shows it.
struct StepProfile {
  std::string name;       // The name of the node in the source model.
  Strings fused;          // Other source nodes that the step covers.
  std::string op;         // The operator's label, such as "Layer" for a Conv or a Dense.
  std::string kernel;     // "reference" if the operator has no fast kernel.
  std::string precision;  // "int8", "fp32", or the name of the type that it moves.
  Shape shape;            // The shape of its first output.
  int64_t flops = 0;
  int64_t bytes = 0;  // The size of its inputs, weights and outputs.
  size_t node = 0;    // An index into the program's graph.
};

// Runs a program (a compiled model), one inference at a time. It owns its threads and the memory
// for intermediate tensors, so any number of requests may run one program at once.
class Request {
 public:
  // 0 threads means every core that the process may use.
  explicit Request(std::shared_ptr<const Program> program, int threads = 1);
  ~Request();
  Request(Request&&) noexcept;
  Request& operator=(Request&&) noexcept;

  // Inputs and outputs are in the order of the graph's ports. The outputs belong to the caller.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

  // Runs, and writes straight into `outputs`. It throws if one has the wrong type or shape, or
  // overlaps an input or another output. A null tensor there is replaced by one that the request
  // owns, and reuses once the caller has dropped it. In steady state, with static shapes and a fast
  // kernel for every node, nothing is allocated.
  void run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  // Hands each output to `sink` as soon as it is complete, without a copy. The tensor is valid only
  // during that call.
  using Sink = FunctionRef<void(size_t output, const Tensor& tensor)>;
  void run(const std::vector<Tensor>& inputs, Sink sink);

  // Runs once, and describes each step.
  std::vector<StepProfile> profile(const std::vector<Tensor>& inputs);

  // Runs once, and appends each step's time in seconds. The times add up to that of the whole run.
  void time_steps(const std::vector<Tensor>& inputs, std::vector<double>& seconds);

  int threads() const;

 private:
  std::unique_ptr<ThreadPool> pool_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace octavo
