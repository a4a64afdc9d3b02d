#include "base/threads/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <limits>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/shape.h"
#include "base/threads/cpu_quota.h"
#include "base/threads/fork.h"
#include "base/threads/spawn.h"

namespace octavo {
namespace {

constexpr int kMaxThreads = 1024;

// Longer than the serial gaps within an inference, and too short to matter in an idle process.
constexpr std::chrono::microseconds kSpinTime{300};

void cpu_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Returns false if `ready` did not come true within kSpinTime. A short wait never reads the clock.
template <class Condition>
bool spin_until(const Condition& ready) {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  while (true) {
    for (int i = 0; i < 256; ++i) {
      if (ready()) return true;
      cpu_pause();
    }
    const auto now = std::chrono::steady_clock::now();
    if (!deadline) deadline = now + kSpinTime;
    if (now > *deadline) return false;
  }
}

// Lets threads wait for a condition, by spinning and then sleeping. The thread that makes it true
// calls notify(), which costs a system call only if a waiter has gone to sleep since the last one.
class alignas(64) Event {
 public:
  template <class Condition>
  void wait(const Condition& ready) {
    // A thread that wakes too late for one loop spins again, since the next is likely to follow.
    while (!spin_until(ready)) {
      const uint32_t seen = word_.fetch_or(kSleepers) | kSleepers;
      if (ready()) return;
      word_.wait(seen);
    }
  }

  void notify() {
    // A read-modify-write orders this against wait(): either the waiter sees the condition, or this
    // thread sees kSleepers.
    uint32_t seen = word_.fetch_add(0);
    if ((seen & kSleepers) != 0 && word_.compare_exchange_strong(seen, seen + 1))
      word_.notify_all();
  }

 private:
  static constexpr uint32_t kSleepers = 1;  // The other bits count the wake-ups.

  std::atomic<uint32_t> word_{0};
};

// All that a worker needs for a loop, in one cache line: handing over costs one transfer each way.
struct alignas(64) WorkerSlot {
  enum Phase : uint8_t { kIdle, kPosted, kWorking, kClosed };

  bool advance(Phase from, Phase to) {
    return phase.load(std::memory_order_relaxed) == from && phase.compare_exchange_strong(from, to);
  }

  // Pops a task: from the front for the owner, from the back for a thief. Returns -1 if none is
  // left.
  int64_t take(bool front) {
    uint64_t seen = tasks.load(std::memory_order_relaxed);
    while (true) {
      const auto begin = static_cast<uint32_t>(seen);
      const auto end = static_cast<uint32_t>(seen >> 32);
      if (begin == end) return -1;
      const uint64_t rest = front ? range(begin + 1, end) : range(begin, end - 1);
      if (tasks.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) {
        return front ? begin : end - 1;
      }
    }
  }

  static uint64_t range(uint64_t begin, uint64_t end) { return begin | end << 32; }

  std::atomic<Phase> phase{kIdle};
  std::atomic<uint64_t> tasks{0};
  std::optional<ThreadPool::Body> body;
};

}  // namespace

int available_cores() {
  auto cores = static_cast<int64_t>(std::thread::hardware_concurrency());
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
  cores = std::min(cores, cpu_quota().value_or(cores));
  return static_cast<int>(std::clamp<int64_t>(cores, 1, kMaxThreads));
}

// The caller posts the loop in every slot. When no task is left, it withdraws the loop from workers
// that have not begun, so that a late one neither delays it nor sees the next loop half set up.
struct ThreadPool::State {
  static constexpr int64_t kNoFailure = std::numeric_limits<int64_t>::max();

  explicit State(int size) : slots(size) {}

  ~State() {
    for (WorkerSlot& slot : slots) slot.phase = WorkerSlot::kClosed;
    posted.notify();
    for (std::thread& thread : threads) thread.join();
  }

  void run_task(Body body, int64_t task, int worker) {
    if (task > failed_task.load(std::memory_order_relaxed)) return;
    try {
      body(task, worker);
    } catch (...) {
      const std::lock_guard lock(failure_mutex);
      if (task < failed_task) {
        failed_task = task;
        failure = std::current_exception();
      }
    }
  }

  void work(Body body, int worker) {
    for (size_t i = 0, at = worker; i < slots.size(); ++i) {
      for (int64_t task = 0; (task = slots[at].take(i == 0)) >= 0;) run_task(body, task, worker);
      if (++at == slots.size()) at = 0;
    }
  }

  void serve(int worker) {
    WorkerSlot& slot = slots[worker];
    while (slot.phase != WorkerSlot::kClosed) {
      posted.wait([&] { return slot.phase != WorkerSlot::kIdle; });
      if (!slot.advance(WorkerSlot::kPosted, WorkerSlot::kWorking)) continue;
      work(*slot.body, worker);
      slot.phase.store(WorkerSlot::kIdle, std::memory_order_release);
      finished.notify();
    }
  }

  void run(int64_t count, Body body) {
    const int64_t size = std::ssize(slots);
    for (int64_t worker = 0, begin = 0; worker < size; ++worker) {
      WorkerSlot& slot = slots[worker];
      const int64_t end = ceil_div(count * (worker + 1), size);
      slot.tasks.store(WorkerSlot::range(std::exchange(begin, end), end),
                       std::memory_order_relaxed);
      slot.body = body;
      slot.phase.store(WorkerSlot::kPosted, std::memory_order_release);
    }
    posted.notify();
    work(body, 0);
    for (int64_t worker = 1; worker < size; ++worker) {
      WorkerSlot& slot = slots[worker];
      if (slot.advance(WorkerSlot::kPosted, WorkerSlot::kIdle)) continue;
      finished.wait([&] { return slot.phase == WorkerSlot::kIdle; });
    }
  }

  ForkDetector fork_detector;
  std::vector<WorkerSlot> slots;
  std::vector<std::thread> threads;
  std::atomic<int64_t> failed_task{kNoFailure};
  std::exception_ptr failure;
  std::mutex failure_mutex;
  Event posted;
  Event finished;
};

ThreadPool::ThreadPool(int threads) : size_(threads == 0 ? available_cores() : threads) {
  if (size_ < 1 || size_ > kMaxThreads) {
    fail("cannot run on {} threads; give a number from 1 to {}", threads, kMaxThreads);
  }
  if (size_ == 1) return;
  state_ = std::make_unique<State>(size_);
  for (int worker = 1; worker < size_; ++worker) {
    start_thread(state_->threads, [state = state_.get(), worker] { state->serve(worker); });
  }
}

// After a fork the workers are gone, and can be neither woken nor joined.
ThreadPool::~ThreadPool() {
  if (state_ && state_->fork_detector.has_forked()) [[maybe_unused]]
    const State* leaked = state_.release();
}

void ThreadPool::parallel_for(int64_t count, Body body) {
  if (size_ == 1 || count <= 1 || state_->fork_detector.has_forked()) {
    for (int64_t task = 0; task < count; ++task) body(task, 0);
    return;
  }
  OCTAVO_ASSERT(std::in_range<uint32_t>(count));
  State& state = *state_;
  state.run(count, body);
  if (state.failure) {
    state.failed_task = State::kNoFailure;
    std::rethrow_exception(std::exchange(state.failure, nullptr));
  }
}

}  // namespace octavo
