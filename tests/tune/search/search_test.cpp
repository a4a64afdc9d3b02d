#include "tune/search/search.h"

#include <algorithm>

#include "support/allocations.h"
#include "tune/bench.h"
#include "tune/search/baselines.h"

namespace octavo::tuning {
namespace {

TEST(Search, P18TakesHundredsOfStepsInFlatMemoryAndSaysHowManyAreLeft) {
  constexpr uint64_t kCap = 1 << 18;
  Bench bench(dense_chain(100), {min_sqnr(190)}, {.samples = 8, .cache_bytes = kCap});
  Search search(bench.evaluator, bench.space, bench.goals);
  std::vector<size_t> heap;
  Doubles left;
  search.on_change = [&] {
    heap.push_back(testing::heap_bytes());
    left.push_back(search.expected());
    EXPECT_LE(bench.evaluator.cached_bytes(), kCap);
  };
  halving_search(search, bench.statistics, {.max_iterations = 1});
  EXPECT_EQ(search.candidates(), 201);
  EXPECT_GT(bench.evaluator.cached_bytes(), kCap / 2);
  EXPECT_LT(heap.back(), heap[heap.size() / 4] * 11 / 10);
  EXPECT_TRUE(std::ranges::is_sorted(left, std::greater()));
  EXPECT_EQ(std::pair(left.front(), left.back()), std::pair(200.0, 0.0));
}

}  // namespace
}  // namespace octavo::tuning
