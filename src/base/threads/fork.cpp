#include "base/threads/fork.h"

#include <pthread.h>

#include <atomic>

namespace octavo {
namespace {

std::atomic<uint64_t> fork_generation = 0;

// Each ForkSafeMutex holds it for reading, and fork() for writing. By default it lets readers pass
// a waiting writer, so those mutexes may be nested.
pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork([] { pthread_rwlock_wrlock(&fork_gate); },
                 [] { pthread_rwlock_unlock(&fork_gate); },
                 [] {
                   pthread_rwlock_init(&fork_gate, nullptr);
                   ++fork_generation;
                 });
}

}  // namespace

ForkDetector::ForkDetector() : generation_(fork_generation) {}

bool ForkDetector::has_forked() const { return generation_ != fork_generation; }

void ForkSafeMutex::lock() {
  pthread_rwlock_rdlock(&fork_gate);
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  pthread_rwlock_unlock(&fork_gate);
}

}  // namespace octavo
