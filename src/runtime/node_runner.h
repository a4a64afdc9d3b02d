// Runs one node at a time, and provides the threads and the scratch memory that its kernel needs.
#pragma once

#include <memory>
#include <vector>

#include "runtime/backend.h"

namespace octavo {

// The size to allocate, so that slightly larger shapes need no new memory. Pages that are never
// touched cost nothing.
inline int64_t with_room_to_grow(int64_t bytes) {
  return round_up(bytes + bytes / 2, int64_t{128} * 1024);
}

class NodeRunner {
 public:
  // `pool` may be null. Both must outlive the runner.
  NodeRunner(const Backend& backend, ThreadPool* pool) : backend_(backend), pool_(pool) {}

  void run(const OpKernel& kernel, std::span<const std::byte* const> inputs,
           std::span<std::byte* const> outputs);

  struct Result {
    std::vector<Tensor> outputs;  // These may share memory with the inputs.
    std::string_view kernel = "reference";
    int64_t flops = 0;
  };
  // Prepares an op kernel for these tensors and runs it. If the backend has none, it runs the
  // operator's reference code. `run_body` runs the subgraphs of an If, Loop or Scan.
  Result prepare_and_run(const Op& op, const std::vector<Tensor>& inputs, size_t output_count,
                         WeightCache& cache, const BodyRunner& run_body = {});

 private:
  const Backend& backend_;
  ThreadPool* pool_;
  std::shared_ptr<std::byte> scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace octavo
