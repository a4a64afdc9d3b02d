#include <gtest/gtest.h>

#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

TEST(Benchmark, TakesInputsInTurnForWholeRounds) {
  const Model model = relu_model({{Dim(), 8}});
  const CompiledModel compiled = compile(model, {.threads = 2});
  std::vector<std::vector<Tensor>> cycle;
  for (const int64_t batch : {1, 4, 1}) cycle.push_back({random_tensor({batch, 8}, 1)});
  for (const auto& [requests, rounds] : {std::pair(0, 3U), std::pair(2, 4U)}) {
    const BenchmarkResult result =
        benchmark_cycle(compiled, cycle, {.iterations = 7, .requests = requests});
    EXPECT_EQ(result.latencies_ms.size(), 3 * rounds);
    EXPECT_EQ(result.batch, 0);
    EXPECT_EQ(result.threads_per_request, requests == 0 ? 2 : 1);
    EXPECT_DOUBLE_EQ(result.throughput * result.seconds, 6 * rounds);
    ASSERT_EQ(result.by_shape.size(), 2U);
    EXPECT_EQ(result.by_shape[0].latencies_ms.size(), 2 * rounds);
    EXPECT_EQ(result.by_shape[1].shapes, (std::vector<Shape>{{4, 8}}));
    EXPECT_TRUE(refuses([&] { benchmark(compiled, {}, {.requests = requests}); }, {"1 input"}));
  }
}

TEST(BenchmarkInputs, DescribeTheImageInAnImageInfoInput) {
  const Model model = relu_model({{Dim(), 4}, {Dim(), 3, Dim(), Dim()}});
  const auto random = benchmark_inputs(model, {}, {{"b", {2, 3, 20, 30}}});
  EXPECT_EQ(to_floats(random[0]), (Floats{20, 30, 1, 1, 20, 30, 1, 1}));

  const Tensor pixels = Tensor::of({5, 6, 3}, std::vector<uint8_t>(90, 7));
  const Sample photo = {{{pixels, SampleInput::Kind::kImage}}};
  EXPECT_EQ(to_floats(benchmark_inputs(model, photo)[0]), (Floats{5, 6, 1, 1}));
  const auto resized = benchmark_inputs(model, photo, {{"b", {2, 3, 8, 9}}});
  EXPECT_EQ(to_floats(resized[1]), Floats(432, 7));
  EXPECT_EQ(to_floats(resized[0]), (Floats{8, 9, 1, 1, 8, 9, 1, 1}));
}

TEST(BenchmarkInputs, KeepToTheModelsShapes) {
  const Dims dims = {1, Dim::symbol("length")};
  const Model model = relu_model({dims, dims});
  EXPECT_EQ(benchmark_inputs(model, {}, {{"b", {1, 9}}})[0].shape(), (Shape{1, 9}));
  EXPECT_TRUE(refuses([&] { benchmark_inputs(model, {}, {{"a", {2, 9}}}); }, {"'a'", "[2,9]"}));
  const std::map<std::string, Shape> unequal = {{"a", {1, 8}}, {"b", {1, 9}}};
  EXPECT_TRUE(refuses([&] { benchmark_inputs(model, {}, unequal); }, {"'b'", "agree"}));
}

}  // namespace
}  // namespace octavo::testing
