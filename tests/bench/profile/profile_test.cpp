#include <gtest/gtest.h>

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

}  // namespace
}  // namespace octavo::testing
