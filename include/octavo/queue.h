// Running a model asynchronously.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <vector>

#include "octavo/export.h"
#include "octavo/inference.h"
#include "octavo/tensor.h"

namespace OCTAVO_PUBLIC octavo {

// A job that has run, as its callback sees it. It is valid only during that call.
class FinishedJob {
 public:
  // Returns the outputs, or throws the job's error if it failed. Copies of the tensors stay valid.
  const std::vector<Tensor>& outputs() const;

  const std::any& user_data() const;

  // The time that the inference took, without its wait in the queue.
  double latency_ms() const;

 private:
  friend class InferQueue;
  struct OCTAVO_PRIVATE State;
  explicit FinishedJob(State& state) : state_(state) {}

  State& state_;
};

// Runs jobs on several requests at once, each on a thread of its own. Any number of threads may
// call start() and wait_all().
//
// If a job or its callback fails, the next start() or wait_all() throws the first such error. An
// error that the callback catches from outputs() counts as handled, and is not thrown again.
class InferQueue {
 public:
  // Called once for every job, failed or not, in no fixed order. Calls may overlap.
  using Callback = std::function<void(const FinishedJob&)>;

  // The model's threads are divided among the requests, with at least one for each. 0 requests
  // means one for each thread, which favours throughput. The callback may be empty.
  InferQueue(const CompiledModel& model, Callback callback, int requests = 0);

  // Waits for the jobs, and drops any error that has not been thrown.
  ~InferQueue();
  InferQueue(InferQueue&&) noexcept;
  InferQueue& operator=(InferQueue&&) noexcept;

  int requests() const;
  int threads_per_request() const;

  // Adds a job. It blocks while two jobs for each request are waiting or running. The inputs are
  // not copied, and must not change until the job has finished. If this throws, the job was not
  // added. When the queue's own callback calls it, it neither blocks nor throws other jobs' errors.
  void start(const std::vector<Tensor>& inputs, std::any user_data = {});

  // Like start(), but writes into the given outputs, as InferRequest::set_output() does.
  void start_into(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                  std::any user_data = {});

  // Returns when no job is left and every callback has returned. A callback must not call it.
  void wait_all();

 private:
  struct OCTAVO_PRIVATE State;
  std::unique_ptr<State> state_;
};

}  // namespace octavo
