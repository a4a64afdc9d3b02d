#include "runtime/request.h"

#include "base/threads/thread_pool.h"
#include "runtime/executor.h"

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

int Request::threads() const { return pool_->size(); }

}  // namespace octavo
