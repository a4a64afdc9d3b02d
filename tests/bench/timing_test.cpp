#include <gtest/gtest.h>

#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "support/checks.h"
#include "support/models.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

Profile profile_of(Sketch& s, ValueId output, const std::string& device = "cpu") {
  Graph graph = s.graph;
  graph.add_output("y", output);
  const Model model = model_of(std::move(graph));
  return profile(compile(model, {.threads = 1, .device = device}), random_inputs(model),
                 {.iterations = 1});
}

// GoogLeNet's first convolution and pool as the Movidius profiler publishes them, and its head.
TEST(Profile, CountsThePublishedMflops) {
  Sketch conv;
  const ops::Conv conv1{{.strides = {2, 2}, .pads = {3, 3, 3, 3}}};
  const ValueId map = conv(conv1, {conv.input({1, 3, 224, 224}), conv.random({64, 3, 7, 7})});
  EXPECT_NEAR(profile_of(conv, map).mflops, 236.028, 5e-4);

  for (const char* device : {"cpu", "reference"}) {
    const auto mflops = [&](const Op& op, const Dims& input, const Shape& weights = {}) {
      Sketch s;
      ValueIds operands = {s.input(input)};
      if (!weights.empty()) operands.push_back(s.random(weights));
      return profile_of(s, s(op, operands), device).mflops;
    };
    const ops::Window pool1{.kernel_shape = {3, 3}, .strides = {2, 2}};
    EXPECT_NEAR(mflops(ops::MaxPool{pool1, true}, {1, 64, 112, 112}), 1.806, 5e-4);
    EXPECT_DOUBLE_EQ(mflops(ops::AveragePool{{.kernel_shape = {7, 7}}}, {1, 1024, 7, 7}), 0.100352);
    EXPECT_DOUBLE_EQ(mflops(ops::Gemm{}, {1, 1024}, {1024, 1000}), 2.048);
    EXPECT_DOUBLE_EQ(mflops(ops::Softmax{}, {1, 1000}), 0.003);
    EXPECT_DOUBLE_EQ(mflops(ops::Conv{{}, 2}, {1, 4, 5, 5}, {6, 2, 3, 3}), 2 * 54 * 18 / 1e6);
  }
}

TEST(Profile, LinksStepsThroughViewsAndAddsThemUp) {
  using Steps = std::vector<size_t>;
  Sketch s;
  const ValueId x = s.input({4, 8});
  const ValueId product = s(ops::MatMul{}, {x, s.random({8, 8})});
  const ValueId soft = s.reshape(s(ops::Softmax{}, {product}), {8, 4});
  const Profile result = profile_of(s, s(ops::MatMul{}, {soft, x}));
  ASSERT_EQ(result.layers.size(), 3U);
  EXPECT_EQ(result.inputs[0].steps, (Steps{0, 2}));
  EXPECT_EQ(result.layers[0].inputs, Steps{});
  EXPECT_EQ(result.layers[2].inputs, Steps{1});
  EXPECT_EQ(result.outputs[0].steps, Steps{2});
  EXPECT_EQ(result.outputs[0].shape, (Shape{8, 8}));
  EXPECT_EQ(result.layers[0].bytes, 4 * (32 + 64 + 32));

  double shares = 0;
  for (const LayerProfile& layer : result.layers) shares += layer.share;
  EXPECT_NEAR(shares, 100, 1e-9);
  EXPECT_NEAR(result.of_limit, result.gflops() / result.limits.fp32, 1e-9);
  EXPECT_GT(result.limits.int8, 0);
}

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
