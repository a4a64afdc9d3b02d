// What the thread pool costs on two threads: for a loop, for a loop after a pause, and while idle.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <thread>
#include <vector>

#include "base/percentile.h"
#include "base/stopwatch.h"
#include "base/threads/thread_pool.h"

namespace {

using std::chrono::milliseconds;

// The median microseconds of a loop that cannot end until both threads have taken part.
double loop_microseconds(octavo::ThreadPool& pool, int loops, milliseconds pause) {
  std::vector<double> times(loops);
  for (double& time : times) {
    std::this_thread::sleep_for(pause);
    std::atomic<int> arrived = 0;
    const octavo::Stopwatch watch;
    pool.parallel_for(2, [&](int64_t, int) {
      ++arrived;
      while (arrived < 2) continue;
    });
    time = 1e6 * watch.seconds();
  }
  return octavo::percentile(times, 50);
}

}  // namespace

int main() {
  octavo::ThreadPool pool(2);
  std::printf("a loop: %.2f us\n", loop_microseconds(pool, 2000, milliseconds(0)));
  std::printf("a loop after 5 ms of rest: %.1f us\n",
              loop_microseconds(pool, 100, milliseconds(5)));
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(milliseconds(1000));
  std::printf("CPU time in the second after the last loop: %.2f ms\n",
              1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}
