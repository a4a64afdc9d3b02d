#include "runtime/request.h"

#include <chrono>

#include "base/threads/thread_pool.h"
#include "runtime/executor.h"
#include "runtime/step_profile.h"

namespace octavo {

Request::Request(std::shared_ptr<const Program> program, int threads)
    : pool_(std::make_unique<ThreadPool>(threads)),
      executor_(std::make_unique<Executor>(std::move(program), *pool_)) {}

Request::~Request() = default;
Request::Request(Request&&) noexcept = default;
Request& Request::operator=(Request&&) noexcept = default;

std::vector<Tensor> Request::run(const std::vector<Tensor>& inputs) {
  return executor_->run(inputs);
}

void Request::run(const std::vector<Tensor>& inputs, Sink sink) { executor_->run(inputs, sink); }

void Request::run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  executor_->run_into(inputs, outputs);
}

std::vector<StepProfile> Request::profile(const std::vector<Tensor>& inputs) {
  std::vector<StepProfile> steps;
  const auto tensors = [&](const ValueIds& ids) {
    std::vector<Tensor> found;
    for (const ValueId id : ids) found.push_back(executor_->tensor(id));
    return found;
  };
  const auto describe = [&](const Instruction& instruction, const NodeRunner::Result& result) {
    const Node& node = executor_->graph().nodes()[instruction.node];
    steps.push_back(describe_step(node, tensors(node.inputs), tensors(node.outputs), result));
    steps.back().node = instruction.node;
  };
  const Executor::Watcher watcher(describe);
  executor_->run(inputs, &watcher);
  return steps;
}

void Request::time_steps(const std::vector<Tensor>& inputs, std::vector<double>& seconds) {
  auto last = std::chrono::steady_clock::now();
  const auto lap = [&](const Instruction&, const NodeRunner::Result&) {
    const auto now = std::chrono::steady_clock::now();
    seconds.push_back(std::chrono::duration<double>(now - std::exchange(last, now)).count());
  };
  const Executor::Watcher watcher(lap);
  executor_->run(inputs, &watcher);
}

int Request::threads() const { return pool_->size(); }

}  // namespace octavo
