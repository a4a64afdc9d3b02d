// Each way of running an integer layer gives the bytes of the portable, direct one.
#include <gtest/gtest.h>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "compile/compile.h"
#include "compile/engine.h"
#include "ir/print.h"
#include "kernels/emulated_dedicated.h"
#include "kernels/guarded.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "runtime/cpu/conv/geometry.h"
#include "runtime/request.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

ValueId weights(Sketch& s, const Tensor& integers) {
  return dequantize(s, s.graph.add_constant(integers), 0.002F, 0);
}

Tensor int8_within(const Shape& shape, int limit) {
  Sketch s;
  return *s.graph.constant(s.random(shape, -limit, limit, DType::kInt8));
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

// Expects the portable bytes of every table, with VNNI in emulation, on random inputs and on the
// extreme ones.
void expect_portable_results(Sketch& s, ValueId y) {
  s.graph.add_output("y", y);
  optimize(s.graph);
  std::vector<Tensor> inputs = random_inputs(s.graph);
  for (const int fill : {-1, 0, 255}) {
    if (fill >= 0) std::ranges::fill(inputs[0].values<uint8_t>(), fill);
    const Tensor expected = Request(compile(s.graph, Isa::kScalar)).run(inputs)[0];
    for (const kernels::Kernels* table : kernel_tables()) {
      Request request(std::make_shared<const Program>(lower(s.graph), cpu_backend(*table)), 2);
      EXPECT_TRUE(identical(request.run(inputs)[0], expected))
          << name_of(table->isa) << to_text(s.graph);
    }
  }
}

TEST(IntegerLayers, TakeTheGreatestAccumulationDepthThatTheWeightsAllow) {
  expect_kernel(3, int8_within({70, 88, 3, 3}, 16), "gemm-span8");
  expect_kernel(2, int8_within({20, 4100, 1, 1}, 16), "gemm-span8");
  expect_kernel(5, int8_within({42, 58, 1, 1}, 16), "gemm-span8", 2);
  expect_kernel(5, int8_within({70, 96, 1, 1}, 36), "gemm-span4");
  expect_kernel(5, int8_within({70, 96, 1, 1}, 64), "gemm-headroom");
}

TEST(IntegerLayers, MoveAFewOutliersToASparseProductAndWidenForMany) {
  Tensor mostly_small = int8_within({70, 40, 3, 3}, 12).clone();
  for (int64_t i = 0; i + 9 < mostly_small.size(); i += 2011)
    mostly_small.values<int8_t>()[i] = mostly_small.values<int8_t>()[i + 9] = 127;
  expect_kernel(4, mostly_small, "gemm-excess");
  expect_kernel(4, int8_within({70, 41, 3, 3}, 127), "gemm-words");
}

TEST(IntegerLayers, UseWinogradOnlyWhereItIsExact) {
  expect_kernel(15, int8_within({67, 19, 3, 3}, 127), "winograd-4x4");
  expect_kernel(26, int8_within({16, 64, 3, 3}, 127), "winograd-4x4");
  const Shape deep = {16, 120, 3, 3};
  expect_kernel(13, from_ints(DType::kInt8, deep, Ints(element_count(deep), 127)), "gemm-words");
}

TEST(IntegerLayers, UseWinogradOnSmallMapsOnlyIfTheWeightsLackHeadroom) {
  expect_kernel(7, int8_within({32, 32, 3, 3}, 16), "gemm-span8");
  expect_kernel(7, int8_within({32, 32, 3, 3}, 127), "winograd-4x4");
}

// The quantizer asks ConvGeometry too. What counts is how full the tiles are.
TEST(IntegerLayers, UseWinogradWhereTheGeometrySaysSo) {
  for (const auto& [height, width, tile] :
       {std::tuple(8, 32, 4), {12, 12, 4}, {2, 32, 0}, {6, 6, 0}}) {
    ConvGeometry geometry{.inputs = 16, .outputs = 16, .integer = true};
    geometry.set_axes({{height, height, 3}, {width, width, 3}});
    EXPECT_EQ(geometry.winograd_tile(false), tile);
    Sketch s;
    const ValueId x = s.transpose(s.input({1, height, width, 16}, DType::kUInt8), {0, 3, 1, 2});
    s.graph.add_output(
        "y", output(s, conv(s, dequantize(s, x, 0.02F, 9), int8_within({16, 16, 3, 3}, 16))));
    optimize(s.graph);
    for (const Isa isa : available_isas()) {
      if (!kernels_for(isa).gains_from_headroom) continue;
      const auto steps = Request(compile(s.graph, isa)).profile(random_inputs(s.graph));
      EXPECT_EQ(steps.at(0).kernel == "winograd-4x4", tile == 4);
    }
  }
}

// These CPUs are seldom at hand, so their microkernels run on models of the instructions.
TEST(IntegerLayers, GiveThePortableResultsWithAmxSdotAndI8mm) {
  const auto expect_same = [](int64_t side, const Shape& shape, int group = 1) {
    Sketch s;
    const ValueId y = conv(s, map(s, side, group * shape[1]), int8_within(shape, 127), group);
    s.graph.add_output("floats", s.transpose(y, {0, 2, 3, 1}));
    optimize(s.graph);
    const std::vector<Tensor> inputs = random_inputs(s.graph);
    const Tensor expected = Request(compile(s.graph, Isa::kScalar)).run(inputs)[0];
    for (const auto& [isa, name] : {std::pair(Isa::kAmx, "gemm-amx"),
                                    {Isa::kNeonDot, "gemm-sdot"},
                                    {Isa::kNeonI8mm, "gemm-i8mm"}}) {
      const kernels::Kernels table = with_modelled_gemm(kernels_for(Isa::kScalar), isa);
      Request request(std::make_shared<const Program>(lower(s.graph), cpu_backend(table)), 3);
      EXPECT_TRUE(identical(request.run(inputs)[0], expected)) << name << to_text(s.graph);
      EXPECT_EQ(request.profile(inputs).at(0).kernel, name) << to_text(s.graph);
    }
  };
  expect_same(17, {70, 96, 1, 1});
  expect_same(9, {35, 3, 7, 7});
  expect_same(7, {66, 21, 3, 3}, 2);
  expect_same(26, {16, 64, 3, 3});   // Other CPUs use Winograd here.
  expect_same(4, {70, 1001, 3, 3});  // These two have several K blocks.
  expect_same(9, {20, 9001, 1, 1});
}

// Some kernels requantize from their registers if no column is padding, and narrow groups share a
// task.
TEST(IntegerLayers, RequantizeAlikeForAnyNumberOfColumnsAndGroups) {
  for (const auto& [shape, group] : {std::pair(Shape{16, 8, 1, 1}, 1),
                                     {{48, 24, 1, 1}, 1},
                                     {{144, 3, 3, 3}, 1},
                                     {{80, 4100, 1, 1}, 1},
                                     {{128, 4, 3, 3}, 32},
                                     {{80, 16, 3, 3}, 5},
                                     {{72, 24, 3, 3}, 3},
                                     {{35, 5, 3, 3}, 7}}) {
    Sketch s;
    const ValueId y = conv(s, map(s, 5, group * shape[1]), int8_within(shape, 40), group);
    const ValueId bytes = output(s, s(ops::Relu{}, {y}));
    EXPECT_EQ(run_everywhere(s, {bytes}, kOneLevel, true), "gemm");
    expect_portable_results(s, bytes);
  }
}

// A single row takes several panels at once, but not those of the last, narrower column block.
TEST(IntegerLayers, MultiplyASingleRowByPanelsWithAndWithoutOutliers) {
  Tensor integers = int8_within({150, 37, 1, 1}, 64).clone();
  expect_kernel(1, integers, "gemm-headroom");
  expect_kernel(1, int8_within({256, 19, 3, 3}, 64), "gemm-headroom", 2);
  std::fill_n(integers.values<int8_t>().begin(), 2, 127);
  Sketch s;
  run_everywhere(s, {output(s, conv(s, map(s, 1, 37), integers))}, kOneLevel, true);
}

// On x86, most of these read their inputs in place, and accumulate the weights' digits in int16.
TEST(IntegerLayers, ConvolveDepthwiseAlikeForAnyWindowAndWeights) {
  struct Case {
    Shape input;
    Shape window;
    Ints strides;
    Ints dilations;
    Ints pads;
  };
  for (const Case& c :
       std::vector<Case>{{{2, 9, 7, 64}, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}},
                         {{1, 30, 41, 122}, {3, 3}, {2, 2}, {1, 1}, {0, 0, 1, 1}},
                         {{1, 6, 5, 700}, {5, 5}, {2, 2}, {2, 1}, {4, 6, 3, 2}},
                         {{1, 9, 9, 128}, {4, 8}, {3, 2}, {1, 1}, {0, 0, 0, 0}},
                         {{1, 9, 9, 128}, {3, 11}, {2, 2}, {1, 1}, {1, 5, 1, 5}},
                         {{1, 8, 8, 64}, {4, 4}, {2, 2}, {1, 1}, {1, 1, 1, 1}},
                         {{2, 3, 5, 4, 192}, {3, 3, 3}, {1, 2, 2}, {1, 1, 1}, {1, 1, 1, 1, 1, 1}},
                         {{1, 4, 1100, 64}, {3, 3}, {1, 2}, {1, 1}, {1, 1, 1, 1}},
                         {{1, 2050, 64}, {5}, {2}, {1}, {2, 2}}}) {
    const int64_t rank = std::ssize(c.input);
    Ints first = {0, rank - 1};
    Ints last = {0};
    for (int64_t axis = 1; axis + 1 < rank; ++axis) {
      first.push_back(axis);
      last.push_back(axis + 1);
    }
    last.push_back(1);
    Shape shape = {c.input.back(), 1};
    shape.insert(shape.end(), c.window.begin(), c.window.end());
    const auto all = [&](int value) {
      return from_ints(DType::kInt8, shape, Ints(element_count(shape), value));
    };
    // These have the largest digits. With a zero point, the weights no longer fit int8.
    for (const auto& [integers, zero_point] :
         {std::pair(int8_within(shape, 127), 0), {all(120), 0}, {all(-128), 0}, {all(120), -128}}) {
      Sketch s;
      const ValueId x = dequantize(
          s, s.transpose(s.input({c.input.begin(), c.input.end()}, DType::kUInt8), first), 0.02F,
          9);
      const ValueId w = dequantize(s, s.graph.add_constant(integers), 0.002F, zero_point);
      const ops::Conv conv{{.strides = c.strides, .pads = c.pads, .dilations = c.dilations},
                           c.input.back()};
      expect_portable_results(s, s.transpose(s(conv, {x, w}), last));
    }
  }
}

TEST(IntegerLayers, MultiplyASingleRowByWeightsWithoutHeadroom) {
  for (const Tensor& integers : {int8_within({150, 400, 1, 1}, 127),
                                 from_ints(DType::kInt8, {64, 8, 1, 1}, Ints(512, -128))}) {
    expect_kernel(1, integers, "gemm");
    Sketch s;
    expect_portable_results(s, conv(s, map(s, 1, integers.shape()[1]), integers));
  }
}

TEST(IntegerLayers, AddAResidualInRegistersForEveryTileShape) {
  for (const int limit : {16, 64, 127}) {
    for (const auto& [side, channels] : {std::pair(2, 16), {3, 24}, {5, 48}, {7, 80}, {19, 32}}) {
      Sketch s;
      const ValueId x = map(s, side, channels);
      const ValueId product = conv(s, x, int8_within({channels, channels, 1, 1}, limit));
      const ValueId y = output(s, s(ops::Add{}, {x, product}));
      EXPECT_EQ(run_everywhere(s, {y}, kOneLevel, true), "gemm");
      expect_portable_results(s, y);
    }
  }
}

TEST(IntegerLayers, WriteStraightIntoAConcatenation) {
  Sketch s;
  const ValueId x = map(s, 14, 16);
  const ValueIds parts = {s(ops::Relu{}, {conv(s, x, int8_within({21, 16, 1, 1}, 60))}),
                          s(ops::Relu{}, {conv(s, x, int8_within({18, 16, 3, 3}, 60))}),
                          conv(s, x, int8_within({16, 1, 3, 3}, 60), 16)};
  EXPECT_EQ(run_everywhere(s, {output(s, s(ops::Concat{1}, parts))}, kOneLevel, true),
            "gemm gemm depthwise");
}

TEST(IntegerLayers, TakeAFactorForEachChannelAfterTheActivation) {
  for (const Op& activation : {Op(ops::Relu{}), Op(ops::HardSwish{}), Op(ops::Gelu{})}) {
    Sketch s;
    const ValueId y = s(activation, {conv(s, map(s, 5, 16), int8_within({37, 16, 1, 1}, 127))});
    const ValueId scaled = s(ops::Mul{}, {y, s.random({1, 37, 1, 1}, 1, 9)});
    EXPECT_EQ(run_everywhere(s, {output(s, scaled)}, kOneLevel, true), "gemm");
  }
}

TEST(IntegerLayers, RoundBeforeAResidualSumWhereTheModelDoes) {
  Sketch s;
  const ValueId x = map(s, 5, 37);
  // The coarse scale would show if the rounding were left out.
  const ValueId product = round_trip(s, conv(s, x, int8_within({37, 37, 1, 1}, 127)), 0.5F, 3);
  const ValueId y = s(ops::Relu{}, {s(ops::Add{}, {x, product})});
  EXPECT_EQ(run_everywhere(s, {output(s, y)}, kOneLevel, true), "gemm");
}

TEST(IntegerLayers, LookUpActivationsThatWereQuantizedNodeByNode) {
  Sketch s;
  const ValueId x = dequantize(s, s.input({3, 300}, DType::kUInt8), 0.05F, 120);
  const ValueId gate = round_trip(s, s(ops::Sigmoid{}, {x}), 1.0F / 256, 0);
  EXPECT_EQ(run_everywhere(s, {quantize(s, s(ops::Mul{}, {x, gate}), 0.03F, 10)}, kOneLevel, true),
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
