#include "base/threads/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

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

void relax() {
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
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (!deadline) deadline = now + kSpinTime;
    if (now > *deadline) return false;
  }
}

// Where threads sleep until a condition holds. Whoever makes it hold then rings, which costs a
// system call only if someone has fallen asleep since the last ring.
class alignas(64) Bell {
 public:
  template <class Condition>
  void wait(const Condition& ready) {
    // A thread that wakes too late for one loop spins again, since the next is likely to follow.
    while (!spin_until(ready)) {
      const uint32_t seen = word_.fetch_or(kSleepers) | kSleepers;
      if (ready()) return;
      futex(FUTEX_WAIT_PRIVATE, seen);
    }
  }

  void ring() {
    // Writing the word orders this against wait(): it sees the condition, or we see its mark.
    uint32_t seen = word_.fetch_add(0);
    if ((seen & kSleepers) != 0 && word_.compare_exchange_strong(seen, seen + 1)) {
      futex(FUTEX_WAKE_PRIVATE, kMaxThreads);
    }
  }

 private:
  static constexpr uint32_t kSleepers = 1;  // The other bits count the rings that woke someone.

  void futex(int operation, uint32_t value) {
    syscall(SYS_futex, &word_, operation, value, nullptr, nullptr, 0);
  }

  std::atomic<uint32_t> word_{0};
};

// All that a worker needs for a loop, in one cache line: handing over costs one transfer each way.
struct alignas(64) Desk {
  enum Phase : uint8_t { kIdle, kPosted, kWorking, kClosed };

  bool advance(Phase from, Phase to) {
    return phase.load(std::memory_order_relaxed) == from && phase.compare_exchange_strong(from, to);
  }

  // The owner takes its tasks from the front, and helpers from the back. Negative if none is left.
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

// The caller posts a loop on every desk. When no task is left it takes the loop back from workers
// that have not begun, so one that wakes late neither delays it nor sees the next loop half set up.
struct ThreadPool::State {
  static constexpr int64_t kNoFailure = std::numeric_limits<int64_t>::max();

  explicit State(int size) : desks(size) {}

  ~State() {
    for (Desk& desk : desks) desk.phase = Desk::kClosed;
    posted.ring();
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
    for (size_t i = 0, at = worker; i < desks.size(); ++i) {
      for (int64_t task = 0; (task = desks[at].take(i == 0)) >= 0;) run_task(body, task, worker);
      if (++at == desks.size()) at = 0;
    }
  }

  void serve(int worker) {
    Desk& desk = desks[worker];
    while (desk.phase != Desk::kClosed) {
      posted.wait([&] { return desk.phase != Desk::kIdle; });
      if (!desk.advance(Desk::kPosted, Desk::kWorking)) continue;
      work(*desk.body, worker);
      desk.phase.store(Desk::kIdle, std::memory_order_release);
      finished.ring();
    }
  }

  void run(int64_t count, Body body) {
    const int64_t size = std::ssize(desks);
    for (int64_t worker = 0, begin = 0; worker < size; ++worker) {
      Desk& desk = desks[worker];
      const int64_t end = ceil_div(count * (worker + 1), size);
      desk.tasks.store(Desk::range(std::exchange(begin, end), end), std::memory_order_relaxed);
      desk.body = body;
      desk.phase.store(Desk::kPosted, std::memory_order_release);
    }
    posted.ring();
    work(body, 0);
    for (int64_t worker = 1; worker < size; ++worker) {
      Desk& desk = desks[worker];
      if (desk.advance(Desk::kPosted, Desk::kIdle)) continue;
      finished.wait([&] { return desk.phase == Desk::kIdle; });
    }
  }

  ProcessMark process;
  std::vector<Desk> desks;
  std::vector<std::thread> threads;
  std::atomic<int64_t> failed_task{kNoFailure};
  std::exception_ptr failure;
  std::mutex failure_mutex;
  Bell posted;
  Bell finished;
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
  if (state_ && state_->process.is_inherited()) [[maybe_unused]]
    const State* leaked = state_.release();
}

void ThreadPool::parallel_for(int64_t count, Body body) {
  if (size_ == 1 || count <= 1 || state_->process.is_inherited()) {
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
