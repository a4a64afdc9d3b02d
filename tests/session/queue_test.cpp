// This file is also built with ThreadSanitizer: see docs/internals/development.md.
#include "octavo/queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <thread>

#include "ops/elementwise/binary.h"
#include "ops/nn/normalization.h"
#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

// y = 2 x, in two steps, for a vector of any length.
CompiledModel doubler(int threads) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{Dim::symbol("n")}});
  const ValueId y = builder.add(ops::Add{}, {x, x});
  graph.add_output("y", y);
  graph.add_output("softmax", builder.add(ops::Softmax{}, {y}));
  return compile(model_of(std::move(graph)), {.threads = threads});
}

std::vector<Tensor> filled(int64_t length, int value) {
  return {Tensor::of({length}, Floats(length, static_cast<float>(value)))};
}

bool is_doubled(const Tensor& output, int64_t length, int value) {
  return to_floats(output) == Floats(length, static_cast<float>(2 * value));
}

// Now and then a job is long enough for its request to share it among threads.
int64_t length_of(int job) { return job % 1000 == 0 ? 40'000 : 1 + job % 7; }

TEST(InferQueue, LosesAndMixesUpNoneOf100000JobsFromSeveralThreads) {
  constexpr int kJobs = 100'000;
  constexpr int kSenders = 4;
  std::vector<int> right(kJobs);  // Plain, so that a job that came twice at once would be a race.
  const auto judge = [&](const FinishedJob& job) {
    const int id = std::any_cast<int>(job.user_data());
    right[id] += is_doubled(job.outputs()[0], length_of(id), id) ? 1 : kJobs;
  };
  InferQueue queue(doubler(6), judge, 3);
  ASSERT_EQ(queue.threads_per_request(), 2);
  {
    std::vector<std::jthread> senders;
    for (int sender = 0; sender < kSenders; ++sender) {
      senders.emplace_back([&, sender] {
        for (int id = sender; id < kJobs; id += kSenders) {
          queue.start(filled(length_of(id), id), id);
          if (id % 9973 == 0) queue.wait_all();
        }
      });
    }
  }
  queue.wait_all();
  EXPECT_EQ(std::ranges::count(right, 1), kJobs);
}

TEST(InferQueue, LeavesOutputsThatACallbackKeepsAndFillsTheCallers) {
  std::vector<Tensor> kept(20);
  const auto keep = [&](const FinishedJob& job) {
    kept[std::any_cast<int>(job.user_data())] = job.outputs()[0];
  };
  const Tensor own(DType::kFloat32, {3});
  {
    InferQueue queue(doubler(2), keep);
    EXPECT_EQ(queue.requests(), 2);
    for (int id = 0; id < 19; ++id) queue.start(filled(3, id), id);
    queue.start_into(filled(3, 19), {own, Tensor()}, 19);
  }
  for (int id = 0; id < 20; ++id) EXPECT_TRUE(is_doubled(kept[id], 3, id));
  EXPECT_EQ(kept[19].bytes(), own.bytes());
}

TEST(InferQueue, HoldsNothingOfAFinishedJob) {
  InferQueue queue(doubler(1), {});
  const auto memory = std::make_shared<std::array<float, 2>>();
  const auto part = [&](int i) {
    return Tensor::view(DType::kFloat32, {1}, &(*memory)[i], memory);
  };
  queue.start_into({part(0)}, {part(1), Tensor()}, memory);
  queue.wait_all();
  EXPECT_EQ(memory.use_count(), 1);
}

TEST(InferQueue, ThrowsTheErrorOfAJobOnceAndGoesOn) {
  const std::vector<Tensor> bad = {Tensor::scalar(int64_t{1})};
  int calls = 0;
  InferQueue queue(doubler(1), [&](const FinishedJob&) { ++calls; });
  queue.start(bad);
  EXPECT_TRUE(refuses([&] { queue.wait_all(); }, {"'x'", "int64"}));
  queue.start_into(filled(1, 1), {});
  EXPECT_TRUE(refuses([&] { queue.wait_all(); }, {"2 outputs"}));
  queue.start(filled(1, 1));
  queue.wait_all();
  EXPECT_EQ(calls, 3);

  // There is room for two, so the third start() at the latest comes after the failure.
  const auto start_three = [&] {
    for (int i = 0; i < 3; ++i) queue.start(i == 0 ? bad : filled(1, 1));
  };
  EXPECT_TRUE(refuses(start_three, {"'x'"}));
  queue.wait_all();
}

TEST(InferQueue, LetsACallbackDealWithItsJobsError) {
  bool refused = false;
  InferQueue queue(doubler(1), [&](const FinishedJob& job) {
    refused = refuses([&] { job.outputs(); }, {"1 input"});
  });
  queue.start({});
  queue.wait_all();
  EXPECT_TRUE(refused);
}

TEST(InferQueue, ThrowsWhatACallbackThrows) {
  InferQueue queue(doubler(1), [](const FinishedJob&) { throw std::out_of_range("mine"); });
  queue.start(filled(1, 1));
  EXPECT_THROW(queue.wait_all(), std::out_of_range);
  queue.wait_all();
}

TEST(InferQueue, LetsACallbackStartJobsButNotWait) {
  std::atomic<int> calls = 0;
  std::optional<InferQueue> queue;
  queue.emplace(doubler(2), [&](const FinishedJob& job) {
    ++calls;
    const int depth = std::any_cast<int>(job.user_data());
    if (depth < 0) queue->wait_all();
    for (int i = 0; i < 3 && depth > 0; ++i) queue->start(filled(1, 1), depth - 1);
  });
  queue->start(filled(1, 1), 3);
  queue->wait_all();
  EXPECT_EQ(calls, 1 + 3 + 9 + 27);
  queue->start(filled(1, 1), -1);
  EXPECT_TRUE(refuses([&] { queue->wait_all(); }, {"callback"}));
  EXPECT_TRUE(refuses([&] { InferQueue(doubler(1), {}, -1); }, {"-1 requests"}));
}

TEST(InferRequest, RunsBesideOthersOnOneModelWhilePlansComeAndGo) {
  const CompiledModel model = doubler(2);
  const auto count_right = [&](int seed) {
    InferRequest request(model, 1 + seed % 2);
    int right = 0;
    for (int id = seed; id < seed + 200; ++id) {
      right += is_doubled(request.run(filled(1 + id, id))[0], 1 + id, id) ? 1 : 0;
    }
    return right;
  };
  std::vector<std::future<int>> counts;
  for (int seed = 0; seed < 4; ++seed) {
    counts.push_back(std::async(std::launch::async, count_right, seed));
  }
  for (std::future<int>& count : counts) EXPECT_EQ(count.get(), 200);
}

}  // namespace
}  // namespace octavo::testing
