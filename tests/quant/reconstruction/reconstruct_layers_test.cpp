#include "quant/reconstruction/reconstruct_layers.h"

#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "ops/tensor/reduce.h"
#include "quant/reconstructed.h"

namespace octavo::testing {
namespace {

TEST(Rectifiers, DoNotFireMoreOftenForTheNoiseBeforeThem) {
  // The first input sets a step of 1/2 for the second, whose rounding the rectifier then sees.
  Sketch s;
  const ValueId product = s(
      ops::MatMul{}, {s.input({4000, 2}), s.graph.add_constant(Tensor::of<float>({2, 1}, {0, 1}))});
  s.graph.add_output(
      "y", s(ops::Relu{},
             {s(ops::Add{}, {product, s.graph.add_constant(Tensor::of<float>({1}, {-0.2F}))})}));
  const auto input = [](int64_t i) {
    const std::vector<Tensor> factors = {random_tensor({4000, 2}, i),
                                         Tensor::of<float>({2}, {64, 0.5F})};
    return evaluate(ops::Mul{}, factors);
  };
  const Graph graph = settled(*reconstructed(s, {8, input, [](int64_t) { return "sample"; }}));
  const auto mean = [&](const Graph& g) {
    return scalar_of(evaluate(ops::ReduceMean{}, interpret(g, input(99)))[0]);
  };
  // With only the mean before it restored, it would be 0.075 against 0.045.
  EXPECT_NEAR(mean(graph), mean(s.graph), 0.005);
}

}  // namespace
}  // namespace octavo::testing
