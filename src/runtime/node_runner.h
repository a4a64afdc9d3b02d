// Running single steps and nodes, with the threads and scratch memory that they need.
#pragma once

#include <memory>
#include <vector>

#include "runtime/cpu/op_kernel.h"

namespace octavo {

// Whether a step has enough work to repay handing some of it to other threads.
bool worth_sharing(const OpKernel& step, const PrepareContext& binding);

// The size to allocate, so that slightly larger shapes need no new memory. Untouched room is free.
inline int64_t with_room_to_grow(int64_t bytes) {
  return round_up(bytes + bytes / 2, int64_t{128} * 1024);
}

class NodeRunner {
 public:
  // `pool` may be null.
  NodeRunner(const kernels::Kernels& kernels, ThreadPool* pool) : kernels_(kernels), pool_(pool) {}

  void run(const OpKernel& step, bool shared, std::span<const std::byte* const> inputs,
           std::span<std::byte* const> outputs);

  struct Result {
    std::vector<Tensor> outputs;  // These may share the elements of the inputs.
    std::string_view kernel = "reference";
    int64_t flops = 0;
  };

  // Binds a node to these very tensors and runs it, on the kernels if it can.
  Result bind_and_run(const Op& op, const std::vector<Tensor>& inputs, size_t output_count,
                      WeightCache& cache, const BodyRunner& run_body = {});

 private:
  const kernels::Kernels& kernels_;
  ThreadPool* pool_;
  std::shared_ptr<std::byte> scratch_;
  int64_t scratch_bytes_ = 0;
};

// The run() of an engine operator.
void run_on_portable_kernels(const Op& op, RunContext& context);

}  // namespace octavo
