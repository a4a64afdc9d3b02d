// Each way of running an integer layer gives the bytes of the portable, direct one.
#include <gtest/gtest.h>

#include "base/dtype.h"
#include "compile/compile.h"
#include "compile/engine.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "runtime/request.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

ValueId weights(Sketch& s, const Tensor& integers) {
  return dequantize(s, s.graph.add_constant(integers), 0.002F, 0);
}

Tensor bytes_within(const Shape& shape, int most) {
  Sketch s;
  return *s.graph.constant(s.random(shape, -most, most, DType::kInt8));
}

// A map of bytes whose channels are last already, so that no step transposes it.
ValueId map(Sketch& s, int64_t side, int64_t channels) {
  const ValueId bytes = s.input({1, side, side, channels}, DType::kUInt8);
  return dequantize(s, s.transpose(bytes, {0, 3, 1, 2}), 0.02F, 9);
}

ValueId output(Sketch& s, ValueId y) {
  return s.transpose(quantize(s, y, 0.05F, 99), {0, 2, 3, 1});
}

ValueId conv(Sketch& s, ValueId x, const Tensor& integers, int64_t group = 1) {
  return s(ops::Conv{{.auto_pad = "SAME_UPPER"}, group}, {x, weights(s, integers)});
}

// Checks the layer everywhere, and expects `kernel` where headroom is of use.
void expect_kernel(int64_t side, const Tensor& integers, std::string_view kernel, int group = 1) {
  Sketch s;
  const ValueId y = s.transpose(conv(s, map(s, side, group * integers.shape()[1]), integers, group),
                                {0, 2, 3, 1});
  run_everywhere(s, {y}, kFloatTolerance, true);
  s.graph.add_output("y", y);
  optimize(s.graph);
  for (const Isa isa : available_isas()) {
    if (!kernels_for(isa).gains_from_headroom) continue;
    EXPECT_EQ(Request(compile(s.graph, isa)).profile(random_inputs(s.graph)).at(0).kernel, kernel);
  }
}

TEST(IntegerLayers, TakeTheLongestSpanThatTheWeightsAllow) {
  expect_kernel(3, bytes_within({70, 88, 3, 3}, 16), "gemm-span8");
  expect_kernel(2, bytes_within({20, 4100, 1, 1}, 16), "gemm-span8");
  expect_kernel(5, bytes_within({42, 58, 1, 1}, 16), "gemm-span8", 2);
  expect_kernel(5, bytes_within({70, 96, 1, 1}, 36), "gemm-span4");
  expect_kernel(5, bytes_within({70, 96, 1, 1}, 64), "gemm-headroom");
}

TEST(IntegerLayers, MoveAFewLargeWeightsToASecondPassAndWidenForMany) {
  Tensor mostly_small = bytes_within({70, 40, 3, 3}, 12).clone();
  for (int64_t i = 0; i + 9 < mostly_small.size(); i += 2011)
    mostly_small.values<int8_t>()[i] = mostly_small.values<int8_t>()[i + 9] = 127;
  expect_kernel(4, mostly_small, "gemm-excess");
  expect_kernel(4, bytes_within({70, 41, 3, 3}, 127), "gemm-words");
}

TEST(IntegerLayers, UseWinogradOnlyWhereItsSumsFit) {
  expect_kernel(15, bytes_within({67, 19, 3, 3}, 127), "winograd-4x4");
  expect_kernel(26, bytes_within({16, 64, 3, 3}, 127), "winograd-4x4");
  const Shape deep = {16, 120, 3, 3};
  expect_kernel(13, from_ints(DType::kInt8, deep, Ints(element_count(deep), 127)), "gemm-words");
}

TEST(IntegerLayers, WriteStraightIntoAConcatenation) {
  Sketch s;
  const ValueId x = map(s, 14, 16);
  const ValueIds parts = {s(ops::Relu{}, {conv(s, x, bytes_within({21, 16, 1, 1}, 60))}),
                          s(ops::Relu{}, {conv(s, x, bytes_within({18, 16, 3, 3}, 60))}),
                          conv(s, x, bytes_within({16, 1, 3, 3}, 60), 16)};
  EXPECT_EQ(run_everywhere(s, {output(s, s(ops::Concat{1}, parts))}, kOneStep, true),
            "gemm gemm depthwise");
}

TEST(IntegerLayers, TakeAFactorForEachChannelAfterTheActivation) {
  for (const Op& activation : {Op(ops::Relu{}), Op(ops::HardSwish{}), Op(ops::Gelu{})}) {
    Sketch s;
    const ValueId y = s(activation, {conv(s, map(s, 5, 16), bytes_within({37, 16, 1, 1}, 127))});
    const ValueId scaled = s(ops::Mul{}, {y, s.random({1, 37, 1, 1}, 1, 9)});
    EXPECT_EQ(run_everywhere(s, {output(s, scaled)}, kOneStep, true), "gemm");
  }
}

TEST(IntegerLayers, RoundBeforeAResidualSumWhereTheModelDoes) {
  Sketch s;
  const ValueId x = map(s, 5, 37);
  // The coarse step would show if the rounding were left out.
  const ValueId product = round_trip(s, conv(s, x, bytes_within({37, 37, 1, 1}, 127)), 0.5F, 3);
  const ValueId y = s(ops::Relu{}, {s(ops::Add{}, {x, product})});
  EXPECT_EQ(run_everywhere(s, {output(s, y)}, kOneStep, true), "gemm");
}

TEST(IntegerLayers, LookUpActivationsThatWereQuantizedStepByStep) {
  Sketch s;
  const ValueId x = dequantize(s, s.input({3, 300}, DType::kUInt8), 0.05F, 120);
  const ValueId gate = round_trip(s, s(ops::Sigmoid{}, {x}), 1.0F / 256, 0);
  EXPECT_EQ(run_everywhere(s, {quantize(s, s(ops::Mul{}, {x, gate}), 0.03F, 10)}, kOneStep, true),
            "lookup");
}

TEST(IntegerLayers, QuantizeEachChannelOnItsOwnScaleWithoutAReferenceStep) {
  for (const DType dtype : {DType::kUInt8, DType::kInt8}) {
    Sketch s;
    // Half of these quotients are ties.
    const ValueId x = dequantize(s, s.input({2, 3, 50}, DType::kUInt8), 0.25F, 128);
    const ValueId scales = s.graph.add_constant(Tensor::of({3}, Floats{0.5F, 0.1F, 0.5F}));
    const ValueId zero_points = s.graph.add_constant(from_ints(dtype, {3}, {7, 0, 100}));
    const ValueId q = s(ops::QuantizeLinear{}, {x, scales, zero_points});
    const ValueId y = s(ops::DequantizeLinear{}, {q, scales, zero_points});
    EXPECT_EQ(run_everywhere(s, {y}, 0, true), "pointwise pointwise");
  }
}

TEST(IntegerLayers, ShuffleChannelsSixteenAtATime) {
  for (const int64_t count : {16, 24, 59}) {
    Sketch s;
    Ints sources;
    for (int64_t i = 0; i < count; ++i) sources.push_back(i * 37 % 100 - 50);
    const ValueId y = s(ops::Gather{1}, {s.input({7, 50}, DType::kUInt8), s.ints(sources)});
    EXPECT_EQ(run_everywhere(s, {y}, 0, true), "shuffle");
  }
}

}  // namespace
}  // namespace octavo::testing
