#include "compile/compile.h"

#include <limits>
#include <thread>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "compile/engine.h"
#include "interp/interpreter.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "runtime/request.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

TEST(Compile, FusesAResidualBlockIntoItsTwoConvolutions) {
  Sketch s;
  const ValueId x = s.transpose(s.input({1, 15, 17, 16}), {0, 3, 1, 2});
  const ValueId inner = s(ops::Relu{}, {s.conv(x, 20)});
  const ValueId y = s(ops::Relu{}, {s(ops::Add{}, {x, s.conv(inner, 16)})});
  EXPECT_EQ(run_everywhere(s, {s.transpose(y, {0, 2, 3, 1})}, kFloatTolerance),
            "winograd-4x4 winograd-4x4");
}

TEST(Compile, KeepsALayerWhoseOutputIsSharedApartFromItsActivation) {
  Sketch s;
  const ValueId product = s(ops::MatMul{}, {s.input({3, 9}), s.random({9, 70})});
  EXPECT_EQ(run_everywhere(s, {product, s(ops::Relu{}, {product})}, kFloatTolerance),
            "gemm pointwise");
}

TEST(Compile, CutsLargeLayersIntoCacheBlocks) {
  for (const bool integer : {false, true}) {
    for (const auto& [dims, weights, group] :
         std::vector<std::tuple<Dims, Shape, int64_t>>{{{1, 3, 30, 300}, {5, 3, 3, 3}, 1},
                                                       {{1, 1500, 2, 30}, {66, 1500, 1, 3}, 1},
                                                       {{2, 17, 33, 29}, {65, 17, 3, 3}, 1},
                                                       {{1, 17, 8, 7}, {65, 17, 3, 3}, 1},
                                                       {{1, 150, 60, 40}, {150, 1, 3, 5}, 150}}) {
      Sketch s;
      const ValueId x = s.input(dims);
      const ops::Conv conv{{.auto_pad = "SAME_UPPER"}, group};
      const ValueId y = integer ? s(conv, {round_trip(s, x, 0.03F, 120), s.quantized(weights, 0)})
                                : s(conv, {x, s.random(weights)});
      run_everywhere(s, {y}, kFloatTolerance, integer);
    }
  }
}

// In integers, the second layer's transformed filters exceed 2 MiB, so they are not stored.
TEST(Compile, RunsWinogradOnVolumesAndWithFiltersTooLargeToStore) {
  for (const bool integer : {false, true}) {
    for (const auto& [dims, weights] : std::vector<std::pair<Dims, Shape>>{
             {{2, 17, 3, 8, 11}, {19, 17, 3, 3, 3}}, {{1, 67, 3, 12, 12}, {147, 67, 3, 3, 3}}}) {
      Sketch s;
      const ValueId x = s.input(dims);
      const ops::Conv conv{{.auto_pad = "SAME_UPPER"}};
      const ValueId y = integer ? s(conv, {round_trip(s, x, 0.03F, 120), s.quantized(weights, 0)})
                                : s(conv, {x, s.random(weights)});
      const std::string kernels = run_everywhere(s, {y}, kFloatTolerance, integer);
      EXPECT_TRUE(integer || kernels.find("winograd") != std::string::npos) << kernels;
    }
  }
}

TEST(Compile, GivesASingleRowTheBitsThatItHasInABatch) {
  Sketch s;
  const ValueId x = s.input({1, 333});
  const ValueId y = s(ops::Relu{}, {s(ops::MatMul{}, {x, s.random({333, 150})})});
  EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance), "gemm");

  const Tensor weights = random_tensor({333, 150}, 1, -1, 1);
  Tensor batch = random_tensor({7, 333}, 2, -1, 1);
  const auto first_row = [&](int64_t rows, Isa isa) {
    Sketch layer;
    const ValueId input = layer.input({rows, 333});
    layer.graph.add_output("y", layer(ops::MatMul{}, {input, layer.graph.add_constant(weights)}));
    const std::vector inputs = {Tensor::view(DType::kFloat32, {rows, 333}, batch.bytes(), {})};
    Floats values = to_floats(Request(compile(layer.graph, isa)).run(inputs)[0]);
    values.resize(150);
    return values;
  };
  for (const Isa isa : available_isas()) EXPECT_EQ(first_row(1, isa), first_row(7, isa));
}

TEST(Compile, PacksComputedWeightsAnewInEachRun) {
  for (const int64_t group : {1, 4}) {
    Sketch s;
    const ValueIds inputs = {s.input({1, 4, 6, 7}), s.input({4, 4 / group, 3, 2}), s.input({4})};
    s.graph.add_output("y", s(ops::Relu{}, {s(ops::Conv{{}, group}, inputs)}));
    Request request(compile(s.graph));
    for (const uint32_t seed : {1, 2}) {
      const std::vector<Tensor> x = {random_tensor({1, 4, 6, 7}, seed),
                                     random_tensor({4, 4 / group, 3, 2}, seed),
                                     random_tensor({4}, seed)};
      EXPECT_TRUE(near(request.run(x)[0], interpret(s.graph, x)[0], kFloatTolerance));
      EXPECT_EQ(request.profile(x).at(1).kernel, group == 1 ? "gemm" : "depthwise");
    }
  }
}

TEST(Compile, LeavesALongComputationOfConstantsToTheRun) {
  Sketch s;
  const ValueId map = s.graph.add_constant(Tensor(DType::kFloat32, {1, 1, 1000, 1000}));
  s.graph.add_output("y",
                     s.graph.add_node(ops::MaxPool{{.kernel_shape = {500, 500}}}, {map}).output());
  const Graph lowered = lower(s.graph);
  EXPECT_EQ(lowered.constant(lowered.outputs()[0].value), nullptr);
}

TEST(Compile, AccumulatesExtremeValuesExactly) {
  for (const int64_t depth : {2, 64, 4096}) {
    for (const int64_t weight : {127, -128}) {
      Sketch s;
      const ValueId weights =
          s.graph.add_constant(from_ints(DType::kInt8, {depth, 1}, Ints(depth, weight)));
      s.graph.add_output("y",
                         s(ops::MatMulInteger{}, {s.input({1, depth}, DType::kUInt8), weights}));
      for (const Isa isa : available_isas()) {
        Request request(compile(s.graph, isa));
        const std::vector<Tensor> x = {from_ints(DType::kUInt8, {1, depth}, Ints(depth, 255))};
        EXPECT_EQ(request.profile(x).at(0).precision, "int8");
        EXPECT_EQ(to_ints(request.run(x)[0]), Ints{255 * weight * depth});
      }
    }
  }
}

TEST(Compile, RunsDynamicallyQuantizedLayersOnIntegerKernels) {
  Sketch s;
  const ValueIds q = s.graph.add_node(ops::DynamicQuantizeLinear{}, {s.input({5, 33})}, 3).outputs;
  const ValueId sums = s(ops::MatMulInteger{}, {q[0], s.random({33, 20}, 0, 255, DType::kUInt8),
                                                q[2], s.random({}, 90, 90, DType::kUInt8)});
  EXPECT_EQ(run_everywhere(s, {s(ops::Mul{}, {s(ops::Cast{}, {sums}), q[1]})}, 0, true),
            "dynamic-quantize gemm-words");
}

TEST(Compile, TakesScalesFoundAtRunTimeIntoTheLayerButNothingThatRestsOnThem) {
  const auto steps = [](const auto& finish) {
    Sketch s;
    const ValueIds q =
        s.graph.add_node(ops::DynamicQuantizeLinear{}, {s.input({5, 33})}, 3).outputs;
    const ValueId weights = s.random({33, 21}, 0, 255, DType::kUInt8);
    const ValueId zero = s.random({}, 90, 90, DType::kUInt8);
    const ValueId sums = s(ops::Cast{}, {s(ops::MatMulInteger{}, {q[0], weights, q[2], zero})});
    const ValueId scales = s(ops::Mul{}, {q[1], s.random({21}, 0.001, 0.01)});
    const ValueId scaled = s(ops::Mul{}, {scales, sums});
    return run_everywhere(s, {finish(s, s(ops::Add{}, {scaled, s.random({21}, -1, 1)}))}, 0, true);
  };
  const std::string layer = "dynamic-quantize pointwise gemm-words";
  EXPECT_EQ(steps([](Sketch& s, ValueId y) { return s(ops::Relu{}, {y}); }), layer);
  EXPECT_EQ(steps([](Sketch& s, ValueId y) {
              return s(ops::Add{}, {y, s.input({5, 21})});
            }),
            layer);
  EXPECT_EQ(steps([](Sketch& s, ValueId y) { return quantize(s, y, 0.125F, 128); }),
            layer + " pointwise");
}

TEST(Compile, MultipliesTwoQuantizedActivationsExactly) {
  Sketch s;
  const ValueId a = round_trip(s, s.input({2, 1, 50, 13}), 0.03125F, 100);
  const ValueId b = round_trip(s, s.input({3, 13, 70}), 0.0625F, -9, DType::kInt8);
  EXPECT_EQ(run_everywhere(s, {quantize(s, s(ops::MatMul{}, {a, b}), 0.5F, 128)}, 0, true),
            "pointwise pointwise matmul");
}

TEST(Compile, AveragesUInt8ToWithinOneLevel) {
  Sketch s;
  const ValueId x = round_trip(s, s.input({1, 300, 5, 6}), 0.03F, 131);
  const ValueId pooled = s(ops::AveragePool{{.kernel_shape = {2, 3}, .pads = {1, 1, 0, 1}}}, {x});
  run_everywhere(
      s,
      {quantize(s, pooled, 0.02F, 128), quantize(s, s(ops::GlobalAveragePool{}, {x}), 0.005F, 128)},
      kOneLevel, true);
}

TEST(Compile, PoolsOverThreeAxesAndWithDilation) {
  const ops::Window window{.kernel_shape = {3, 2, 2},
                           .strides = {2, 1, 2},
                           .pads = {1, 0, 1, 1, 1, 0},
                           .dilations = {1, 2, 3}};
  for (const bool integer : {false, true}) {
    Sketch s;
    const ValueId real = s.input({2, 260, 4, 5, 6});
    const ValueId x = integer ? round_trip(s, real, 0.03F, 131) : real;
    const std::string kernels =
        run_everywhere(s,
                       {s(ops::MaxPool{window, true}, {x}), s(ops::AveragePool{window}, {x}),
                        s(ops::AveragePool{window, true, true}, {x})},
                       kFloatTolerance);
    EXPECT_EQ(kernels.find("reference"), std::string::npos) << kernels;
  }
}

TEST(Compile, PoolsWindowsThatStraddleTheInput) {
  const ops::Window window{.kernel_shape = {2}, .pads = {1, 1}, .dilations = {2}};
  Sketch s;
  const ValueId x = s.input({1, 3, 1});
  run_everywhere(s, {s(ops::MaxPool{window}, {x}), s(ops::AveragePool{window}, {x})}, 0, true);
}

TEST(Compile, CancelsEqualQuantizersButNotUnequalOnes) {
  for (const float second : {0.1F, 0.25F}) {
    Sketch s;
    const ValueId y = quantize(s, round_trip(s, s.input({40}), 0.1F, 128), second, 128);
    EXPECT_EQ(run_everywhere(s, {y}, 0, true), second == 0.1F ? "pointwise" : "pointwise lookup");
  }
}

TEST(Compile, FusesAttentionWithEitherKindOfMask) {
  for (const int form : {0, 1, 2}) {
    Sketch s;
    const auto heads = [&](Ints perm) {
      return s.transpose(s.input({2, 53, 3, 20}), std::move(perm));
    };
    const ValueId q = heads({0, 2, 1, 3});
    ValueId scores = s(ops::Div{}, {s(ops::MatMul{}, {q, heads({0, 2, 3, 1})}), s.scalar(9)});
    if (form == 1) scores = s(ops::Add{}, {scores, s.random({2, 1, 1, 53})});
    if (form == 2) {
      scores = s(ops::Where{}, {s.random({53, 53}, 0, 1, DType::kBool),
                                s.scalar(-std::numeric_limits<float>::infinity()), scores});
    }
    const ValueId weights = s(ops::Softmax{}, {scores});
    const ValueId y = s.transpose(s(ops::MatMul{}, {weights, heads({0, 2, 1, 3})}), {0, 2, 1, 3});
    EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance), "attention");
    EXPECT_EQ(run_everywhere(s, {quantize(s, y, 0.03F, 128)}, kOneLevel, true), "attention-words");
    // Weights that something else reads have to exist.
    EXPECT_EQ(run_everywhere(s, {y, weights}, kFloatTolerance).find("attention"),
              std::string::npos);
  }
}

TEST(Compile, KeepsDenseLayersAroundASoftmaxOutOfAttention) {
  Sketch s;
  const ValueId scores = s(ops::MatMul{}, {s.input({3, 8}), s.random({8, 5})});
  const ValueId y = s(ops::MatMul{}, {s(ops::Softmax{}, {scores}), s.random({5, 4})});
  EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance), "gemm softmax gemm");
}

TEST(Compile, MultipliesVectorsAndBroadcastBatches) {
  for (const auto& [a, b] : std::vector<std::pair<Dims, Dims>>{
           {{7}, {7}}, {{7}, {2, 7, 3}}, {{2, 60, 7}, {7}}, {{3, 1, 5, 1}, {2, 1, 70}}}) {
    Sketch s;
    const ValueId left = s.input(a);
    EXPECT_EQ(run_everywhere(s, {s(ops::MatMul{}, {left, s.input(b)})}, kFloatTolerance), "matmul");
  }
}

TEST(Compile, KeepsTheAxesThatAnExponentAddsToABaseOfUnknownRank) {
  Sketch s;
  const ValueId x = s.graph.add_input("x", {DType::kFloat32});
  s.graph.add_output("y", s(ops::Pow{}, {x, s.random({1, 1, 1}, 2, 2)}));
  EXPECT_EQ(Request(compile(s.graph)).run({random_tensor({3}, 1)})[0].shape(), (Shape{1, 1, 3}));
}

TEST(Plan, PreparesKernelsInTheRunWhereShapesDependOnTheData) {
  Sketch s;
  const ValueId x = s.input({9, 6});
  const ValueId positive = s(ops::Greater{}, {s(ops::Gather{1}, {x, s.index(0)}), s.scalar(0)});
  const ValueId rows = s(ops::Compress{0}, {s(ops::Neg{}, {x}), positive});
  const ValueId y = s(ops::Tanh{}, {s(ops::MatMul{}, {rows, s.random({6, 4})})});
  EXPECT_TRUE(
      run_everywhere(s, {y, s(ops::Flatten{0}, {y})}, kFloatTolerance).find("reference gemm") !=
      std::string::npos);
}

TEST(Plan, RunsBodiesOnTheKernels) {
  Sketch body;
  body.input({}, DType::kInt64);
  body.graph.add_output("go", body.input({}, DType::kBool));
  body.graph.add_output(
      "next", body(ops::Tanh{}, {body(ops::MatMul{}, {body.input({2, 5}), body.random({5, 5})})}));
  Sketch s;
  const ValueId start = s(ops::Abs{}, {s.input({2, 5})});
  const ValueId y =
      s(ops::Loop{std::make_shared<const Graph>(body.graph)}, {s.index(3), {}, start});
  run_everywhere(s, {s(ops::Add{}, {y, start})}, kFloatTolerance);
}

Graph sequence_model() {
  Sketch s;
  const ValueId x = s.input({Dim::symbol("length"), 8});
  const ValueId count = s(ops::Cast{}, {s(ops::Size{}, {x})});
  s.graph.add_output("y", s(ops::Add{}, {s(ops::MatMul{}, {x, s.random({8, 3})}), count}));
  s.graph.add_output("x", x);
  return s.graph;
}

TEST(Plan, ServesManyShapesFromManyThreads) {
  const Graph graph = sequence_model();
  const std::shared_ptr<const Program> program = compile(graph);
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (uint32_t seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, seed] {
      Request request(program);
      for (int64_t i = 0; i < 150; ++i) {
        const std::vector<Tensor> x = {random_tensor({(i * 7 + seed) % 90, 8}, seed)};
        const std::vector<Tensor> outputs = request.run(x);
        EXPECT_TRUE(near(outputs[0], interpret(graph, x)[0], kFloatTolerance));
        EXPECT_TRUE(identical(outputs[1], x[0]));
      }
    });
  }
}

TEST(Plan, WorksOutWhatFollowsFromShapesJustOnce) {
  for (const StepProfile& step :
       Request(compile(sequence_model())).profile({random_tensor({4, 8}, 1)})) {
    EXPECT_NE(step.kernel, "reference") << step.op;
  }
}

TEST(Plan, RefusesInputsThatDoNotFit) {
  Request request(compile(sequence_model()));
  EXPECT_TRUE(refuses(
      [&] {
        request.run({random_tensor({4, 9}, 1)});
      },
      {"'x'", "[length,8]", "[4,9]"}));
  EXPECT_TRUE(refuses([&] { request.run({}); }, {"1 inputs"}));
}

TEST(Plan, RefusesTwoSizesForOneSymbol) {
  Sketch s;
  const Dims dims = {Dim::symbol("rows"), 8};
  const ValueId product = s(ops::MatMul{}, {s.input(dims), s.random({8, 8})});
  s.graph.add_output("y", s(ops::Add{}, {product, s.input(dims)}));
  Request request(compile(s.graph));
  EXPECT_TRUE(refuses(
      [&] {
        request.run({random_tensor({50, 8}, 1), random_tensor({1, 8}, 2)});
      },
      {"'rows' is 50", "but 1", "`shape`"}));
}

TEST(Plan, NamesTheNodeThatAnIndexIsOutOfRangeFor) {
  Sketch s;
  const Node& node =
      s.graph.add_node(ops::Gather{}, {s.random({5, 4}), s.input({1}, DType::kInt64)}, 1, "embed");
  s.graph.add_output("y", node.output());
  EXPECT_TRUE(refuses([&] { Request(compile(s.graph)).run({Tensor::of<int64_t>({1}, {5})}); },
                      {"'embed'", "index 5"}));
}

}  // namespace
}  // namespace octavo::testing
