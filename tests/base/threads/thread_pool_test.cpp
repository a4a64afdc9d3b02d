#include "base/threads/thread_pool.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

TEST(ThreadPool, RunsEachTaskOnceWhetherWorkersSpinOrSleep) {
  ThreadPool pool(4);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::atomic<int>> runs(round % 17);
    pool.parallel_for(std::ssize(runs), [&](int64_t task, int) { ++runs[task]; });
    for (const std::atomic<int>& count : runs) ASSERT_EQ(count, 1);
    if (round % 30 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

TEST(ThreadPool, WakesEveryWorkerFromSleep) {
  ThreadPool pool(3);
  for (int round = 0; round < 20; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(50 * round));
    std::atomic<int> arrived = 0;
    std::array<int, 3> tasks_of{};
    pool.parallel_for(3, [&](int64_t, int worker) {
      ++tasks_of.at(worker);
      for (++arrived; arrived < 3;) std::this_thread::yield();
    });
    EXPECT_EQ(tasks_of, (std::array{1, 1, 1}));
  }
}

TEST(ThreadPool, ThrowsTheLowestTasksErrorAndGoesOn) {
  ThreadPool pool(3);
  const auto faulty = [](int64_t task, int) {
    if (task >= 7) fail("task {}.", task);
  };
  for (int round = 0; round < 20; ++round)
    EXPECT_TRUE(refuses([&] { pool.parallel_for(30, faulty); }, {"task 7."}));
}

}  // namespace
}  // namespace octavo::testing
