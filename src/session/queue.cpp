#include "octavo/queue.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "base/threads/fork.h"
#include "base/threads/spawn.h"
#include "runtime/output_store.h"
#include "runtime/request.h"
#include "session/internals.h"

namespace octavo {
namespace {

// The queue that this thread serves, if any.
thread_local const void* served_queue = nullptr;

}  // namespace

struct FinishedJob::State {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::any user_data;
  double latency_ms = 0;
  std::exception_ptr error;
  bool error_seen = false;
};

const std::vector<Tensor>& FinishedJob::outputs() const {
  if (!state_.error) return state_.outputs;
  state_.error_seen = true;
  std::rethrow_exception(state_.error);
}

const std::any& FinishedJob::user_data() const { return state_.user_data; }
double FinishedJob::latency_ms() const { return state_.latency_ms; }

// Jobs are spliced from list to list (free, waiting, running) and keep their vectors' capacity, so
// the steady state allocates nothing.
struct InferQueue::State {
  using Job = FinishedJob::State;

  ~State() {
    {
      std::unique_lock lock(mutex);
      drain(lock);
      closed = true;
    }
    job_added.notify_all();
    for (std::thread& thread : threads) thread.join();
  }

  void require_own_process() const {
    if (fork_detector.has_forked())
      fail("this queue was made before a fork, and its threads are gone; make a new one here");
  }

  void drain(std::unique_lock<std::mutex>& lock) {
    drained.wait(lock, [&] { return waiting.empty() && running.empty(); });
  }

  void throw_any_error() {
    if (error) std::rethrow_exception(std::exchange(error, nullptr));
  }

  void add(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
           std::any& user_data) {
    require_own_process();
    {
      std::unique_lock lock(mutex);
      if (served_queue != this) {
        // With a job in reserve for each request, none idles while the caller wakes up.
        slot_freed.wait(lock,
                        [&] { return waiting.size() + running.size() < 2 * requests.size(); });
        if (error) slot_freed.notify_one();  // Pass the free slot to the next waiter.
        throw_any_error();
      }
      if (free_jobs.empty()) free_jobs.emplace_back();
      Job& job = free_jobs.front();
      job.inputs = inputs;
      job.outputs = outputs;
      job.user_data = std::move(user_data);
      waiting.splice(waiting.end(), free_jobs, free_jobs.begin());
    }
    job_added.notify_one();
  }

  // Returns the error that is left for the caller, if any.
  std::exception_ptr run_job(Job& job, Request& request) const {
    const Stopwatch watch;
    try {
      request.run_into(job.inputs, job.outputs);
    } catch (...) {
      job.error = std::current_exception();
    }
    job.latency_ms = 1000 * watch.seconds();
    job.error_seen = false;
    try {
      if (callback) callback(FinishedJob(job));
      if (job.error_seen) job.error = nullptr;
    } catch (...) {
      if (job.error_seen || !job.error) job.error = std::current_exception();
    }
    std::ranges::for_each(job.inputs, release);
    std::ranges::for_each(job.outputs, release);
    job.user_data.reset();
    return std::exchange(job.error, nullptr);
  }

  void serve(Request& request) {
    served_queue = this;
    std::unique_lock lock(mutex);
    while (true) {
      job_added.wait(lock, [&] { return closed || !waiting.empty(); });
      if (closed) return;
      const auto job = waiting.begin();
      running.splice(running.end(), waiting, job);
      lock.unlock();
      std::exception_ptr failure = run_job(*job, request);
      lock.lock();
      if (!error) error = std::move(failure);
      free_jobs.splice(free_jobs.end(), running, job);
      slot_freed.notify_one();
      if (waiting.empty() && running.empty()) drained.notify_all();
    }
  }

  ForkDetector fork_detector;
  Callback callback;
  std::vector<Tensor> no_outputs;  // A null tensor for each output.
  std::vector<Request> requests;
  std::vector<std::thread> threads;

  std::mutex mutex;  // Guards all the members below.
  std::list<Job> free_jobs;
  std::list<Job> waiting;
  std::list<Job> running;
  std::exception_ptr error;
  bool closed = false;
  std::condition_variable job_added;
  std::condition_variable slot_freed;
  std::condition_variable drained;
};

InferQueue::InferQueue(const CompiledModel& model, Callback callback, int requests)
    : state_(std::make_unique<State>()) {
  constexpr int kMaxRequests = 1024;
  if (requests < 0 || requests > kMaxRequests) {
    fail("{} requests were asked for; give 1 to {}, or 0 for one a thread", requests, kMaxRequests);
  }
  const int threads = model.options().threads;
  if (requests == 0) requests = threads;
  State& state = *state_;
  state.callback = std::move(callback);
  state.no_outputs.resize(model.outputs().size());
  state.free_jobs.resize(2 * static_cast<size_t>(requests));
  for (int i = 0; i < requests; ++i) {
    state.requests.emplace_back(Internals::of(model).program, std::max(threads / requests, 1));
  }
  for (Request& request : state.requests) {
    start_thread(state.threads, [&state, &request] { state.serve(request); });
  }
}

// After a fork, waiting for its jobs and threads would take for ever.
InferQueue::~InferQueue() {
  if (state_ && state_->fork_detector.has_forked()) [[maybe_unused]]
    const State* leaked = state_.release();
}

InferQueue::InferQueue(InferQueue&&) noexcept = default;

InferQueue& InferQueue::operator=(InferQueue&& other) noexcept {
  InferQueue old(std::move(other));
  std::swap(state_, old.state_);
  return *this;
}

int InferQueue::requests() const { return static_cast<int>(state_->requests.size()); }
int InferQueue::threads_per_request() const { return state_->requests.front().threads(); }

void InferQueue::start(const std::vector<Tensor>& inputs, std::any user_data) {
  state_->add(inputs, state_->no_outputs, user_data);
}

void InferQueue::start_into(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                            std::any user_data) {
  state_->add(inputs, outputs, user_data);
}

void InferQueue::wait_all() {
  state_->require_own_process();
  if (served_queue == state_.get()) fail("a callback called wait_all(), which would wait for it");
  std::unique_lock lock(state_->mutex);
  state_->drain(lock);
  state_->throw_any_error();
}

}  // namespace octavo
