// The executor: the loop that runs a plan's instructions (runtime/plan.h).
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/node_runner.h"
#include "runtime/output_store.h"
#include "runtime/plan.h"
#include "runtime/request.h"

namespace octavo {

// Runs a program's plans, with their intermediate tensors in one block of its own, the arena. The
// body of an If, Loop or Scan gets another executor, on the same threads. run() and run_into() are
// documented in runtime/request.h.
class Executor {
 public:
  // Called after each instruction, while its inputs and outputs are still in memory.
  using Watcher = FunctionRef<void(const Instruction&, const NodeRunner::Result&)>;

  Executor(std::shared_ptr<const Program> program, ThreadPool& pool);

  std::vector<Tensor> run(std::span<const Tensor> inputs, const Watcher* watcher = nullptr);
  void run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                const Watcher* watcher = nullptr);
  void run(std::span<const Tensor> inputs, Request::Sink sink);

  const Graph& graph() const { return program_->graph(); }

  // A value of the run in progress, without a copy. Later instructions may reuse its memory.
  Tensor tensor(ValueId id) const;

 private:
  void prepare(std::span<const Tensor> inputs);
  void bind_outputs(std::span<Tensor> outputs);
  void copy_output(size_t index, Tensor& output) const;
  void execute(std::span<const Tensor> inputs, FunctionRef<void(size_t)> on_output,
               const Watcher* watcher);
  void release_ports();

  const BufferAssignment& buffer(ValueId id) const { return plan_->buffers[program_->slot(id)]; }
  std::byte* target(const BufferAssignment& where) const;
  const std::byte* address(ValueId id) const;
  std::vector<Tensor> run_body(const Graph& body, const std::vector<Tensor>& inputs);
  NodeRunner::Result run_kernel(const Instruction& instruction, const Node& node);
  NodeRunner::Result run_on_tensors(const Instruction& instruction, const Node& node);

  std::shared_ptr<const Program> program_;
  ThreadPool& pool_;
  NodeRunner runner_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<std::byte> arena_;
  int64_t arena_bytes_ = -1;
  OutputStore store_;
  std::vector<Tensor> tensors_;  // For each value's slot: its tensor, if not in the arena.
  // For each slot: the caller's output memory that replaces its arena buffer, or null.
  std::vector<std::byte*> output_memory_;
  std::vector<const std::byte*> sources_;
  std::vector<std::byte*> targets_;
  std::map<const Graph*, std::unique_ptr<Executor>> bodies_;
};

}  // namespace octavo
