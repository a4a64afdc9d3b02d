#include "quant/pipeline.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "base/text.h"
#include "compile/compile.h"
#include "interp/interpreter.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "quant/network/shared_pass.h"
#include "quant/reconstructed.h"
#include "runtime/request.h"
#include "support/checks.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

// Each 8-bit rounding costs under 0.4% of a range, and these networks have a handful.
constexpr double kFewRoundings = 0.03;

Samples random_samples(const Shape& shape, int64_t count = 16, double low = -1, double high = 1) {
  return {count, [=](int64_t i) { return std::vector{random_tensor(shape, i, low, high)}; },
          [](int64_t i) { return "sample " + std::to_string(i); }};
}

// Runs the pipeline up to the verdict. Every sample calibrates.
QuantizedGraph quantized(Sketch& s, ValueId output, const Samples& samples, int threads = 0,
                         SharedPass* shared = nullptr) {
  if (s.graph.outputs().empty()) s.graph.add_output("y", output);
  ListDataset dataset;
  for (int64_t i = 0; i < samples.count; ++i) dataset.add(samples.inputs(i)[0]);
  const CalibratedModel model = calibrate_model(
      model_of(s.graph), &dataset, {.engine = {.threads = threads}}, Work::kQuantizing,
      Outliers::kCalibrate, SampleSplit{iota(samples.count)}, shared);
  EXPECT_TRUE(shared == nullptr || !shared->observations.empty());
  const ReconstructedNetwork network(model.source.graph, contents_of(model.recipe).choices,
                                     model.calibration.samples, model.source.options, shared);
  QuantizedGraph result = network.build(network.choices());
  verify(result.graph);
  return result;
}

Tensor run_graph(const Graph& graph, const Tensor& x) {
  return Request(compile(graph)).run({x})[0];
}

// On a sample that did not calibrate.
::testing::AssertionResult stays_near(const Sketch& s, const Graph& graph, const Samples& samples,
                                      double tolerance) {
  const std::vector<Tensor> x = samples.inputs(999);
  return near(run_graph(graph, x[0]), interpret(s.graph, x)[0], tolerance);
}

ValueId small_resnet(Sketch& s) {
  const ValueId stem = s(ops::Relu{}, {s.conv(s.input({1, 3, 12, 12}), 8)});
  const ValueId x = s(ops::MaxPool{{.kernel_shape = {2, 2}, .strides = {2, 2}}}, {stem});
  const ValueId inner = s(ops::Relu{}, {s.conv(x, 6)});
  return s.conv(s(ops::Relu{}, {s(ops::Add{}, {s.conv(inner, 8), x})}), 4);
}

TEST(Quantize, RunsEveryLayerOnIntegersWithHeadroom) {
  Sketch s;
  const Samples samples = random_samples({1, 3, 12, 12});
  const QuantizedGraph result = quantized(s, small_resnet(s), samples);
  EXPECT_TRUE(stays_near(s, result.graph, samples, kFewRoundings));
  ASSERT_EQ(result.layers.size(), 4);
  EXPECT_EQ(result.layers[0].multiplications, 12 * 12 * 8 * 27);
  for (const Isa isa : available_isas()) {
    Strings kernels;
    for (const StepProfile& step : Request(compile(result.graph, isa)).profile(samples.inputs(0))) {
      if (step.precision != "int8" || step.flops == 0) continue;
      const bool is_dedicated =
          step.kernel == "gemm-amx" || step.kernel == "gemm-sdot" || step.kernel == "gemm-i8mm";
      kernels.push_back(step.kernel.starts_with("gemm-span") ? "gemm-headroom"
                        : is_dedicated                       ? "gemm"
                                                             : step.kernel);
    }
    EXPECT_EQ(join(kernels, " "),
              kernels_for(isa).gains_from_headroom
                  ? "gemm-headroom max-pool gemm-headroom gemm-headroom gemm-headroom"
                  : "gemm max-pool gemm gemm gemm");
  }
}

TEST(Quantize, GivesTheSameModelOnAnyThreads) {
  Sketch s;
  const ValueId y = small_resnet(s);
  const Samples samples = random_samples({1, 3, 12, 12});
  const Graph a = quantized(s, y, samples, 1).graph;
  const Graph b = quantized(s, y, samples, 3).graph;
  ASSERT_EQ(a.value_count(), b.value_count());
  for (int32_t i = 0; i < static_cast<int32_t>(a.value_count()); ++i) {
    EXPECT_TRUE(identical(a.value({i}).constant, b.value({i}).constant)) << a.value({i}).name;
  }
}

TEST(Quantize, GivesTheSameModelIfEqualizationSharesThePassOfCalibration) {
  Sketch s;
  // The channels' sizes differ widely, so that equalization changes the weights.
  const Floats sizes = {1, 0.01F, 0.1F, 1, 0.03F, 0.3F};
  const ValueId uneven = s(ops::Mul{}, {s.conv(s.input({1, 3, 8, 8}), 6),
                                        s.graph.add_constant(Tensor::of({6, 1, 1}, sizes))});
  const ValueId pooled =
      s(ops::MaxPool{{.kernel_shape = {2, 2}, .strides = {2, 2}}}, {s(ops::Relu{}, {uneven})});
  const ValueId y = s.conv(pooled, 4);
  // These are more samples than equalization takes.
  const Samples samples = random_samples({1, 3, 8, 8}, 300);
  SharedPass shared;
  const Graph a = quantized(s, y, samples, 2).graph;
  const Graph b = quantized(s, y, samples, 2, &shared).graph;
  ASSERT_EQ(a.value_count(), b.value_count());
  for (int32_t i = 0; i < static_cast<int32_t>(a.value_count()); ++i) {
    EXPECT_TRUE(identical(a.value({i}).constant, b.value({i}).constant)) << a.value({i}).name;
  }
}

TEST(Quantize, CorrectsTheMeanThatRoundedWeightsShift) {
  // One large weight makes all the others round to zero.
  Floats weights(65, 0.003F);
  weights[0] = 1;
  Sketch s;
  const ValueId y =
      s(ops::MatMul{}, {s.input({50, 65}), s.graph.add_constant(Tensor::of({65, 1}, weights))});
  const Samples samples = random_samples({50, 65}, 16, 0.9, 1.1);
  // Uncorrected, the output would be 0.19 too low, in a range of 1.3.
  EXPECT_TRUE(stays_near(s, quantized(s, y, samples).graph, samples, 0.01));
}

TEST(Quantize, KeepsADetectorsScoresApartFromItsBoxes) {
  Sketch s;
  const ValueId x = s.input({1, 4, 6, 6});
  const ValueId boxes = s(ops::Mul{}, {s(ops::Sigmoid{}, {s.conv(x, 4)}), s.scalar(640)});
  const Samples samples = random_samples({1, 4, 6, 6});
  const Graph graph =
      quantized(s, s(ops::Concat{1}, {s(ops::Sigmoid{}, {s.conv(x, 1)}), boxes}), samples).graph;
  const auto scores = [](const Tensor& y) { return gather_strided(y, {36}, {1}); };
  EXPECT_TRUE(near(scores(run_graph(graph, samples.inputs(99)[0])),
                   scores(run_graph(s.graph, samples.inputs(99)[0])), 0.02));
}

TEST(Quantize, LeavesADenseLayersShortcutInFloat) {
  Sketch s;
  const ValueId x = s(ops::Abs{}, {s.input({4, 8})});
  const Graph graph = quantized(s, s(ops::Add{}, {x, s(ops::MatMul{}, {x, s.random({8, 8})})}),
                                random_samples({4, 8}))
                          .graph;
  EXPECT_NE(graph.produced_by<ops::Abs>(graph.nodes().back().inputs[0]), nullptr) << to_text(graph);
}

TEST(Quantize, HandlesGroupedTransposedConvolutions) {
  Sketch s;
  const ops::ConvTranspose up{{.strides = {2, 2}, .pads = {1, 0, 0, 1}}, 2};
  const ValueId y = s(up, {s.input({1, 6, 5, 4}), s.random({6, 5, 3, 3}), s.random({10})});
  const Samples samples = random_samples({1, 6, 5, 4});
  EXPECT_TRUE(stays_near(s, quantized(s, y, samples).graph, samples, kFewRoundings));
}

TEST(Quantize, P28WidensScalesUntilTheBiasAndTheWorstSumFit) {
  Sketch s;
  const ValueId bias = s.graph.add_constant(Tensor::of<float>({2}, {5, -4.5F}));
  const ValueId y =
      s(ops::Conv{}, {s.input({1, 64, 9}), s.random({2, 64, 3}, 0.5e-7, 1.5e-7), bias});
  const Samples samples = random_samples({1, 64, 9}, 16, -64, 64);
  const Graph graph = quantized(s, y, samples).graph;
  EXPECT_TRUE(stays_near(s, graph, samples, 1e-5));
  // A sum that wrapped would be out by units.
  for (const double level : {-64, 64}) {
    const Tensor x = random_tensor({1, 64, 9}, 0, level, level);
    EXPECT_TRUE(near(run_graph(graph, x), interpret(s.graph, {x})[0], 1e-5));
  }
}

TEST(Quantize, P29GivesEmptyAndSubnormalChannelsAScale) {
  // Ordinary weights; none with a bias; none without; subnormal ones.
  const Tensor weights = Tensor::of<float>({4, 1, 2}, {0.5F, -1, 0, 0, 0, 0, 1e-42F, -1e-41F});
  Sketch s;
  const ValueId bias = s.graph.add_constant(Tensor::of<float>({4}, {1, 3, 0, 0}));
  const ValueId y = s(ops::Conv{{}, 4}, {s.input({1, 4, 9}), s.graph.add_constant(weights), bias});
  const Samples samples = random_samples({1, 4, 9});
  const Graph graph = quantized(s, y, samples).graph;
  for (const Node& node : graph.nodes()) {
    if (!node.op.is<ops::DequantizeLinear>()) continue;
    for (const float scale : to_floats(*graph.constant(node.inputs[1])))
      EXPECT_TRUE(std::isnormal(scale) && scale > 0) << node.name;
  }
  const std::vector<Tensor> x = samples.inputs(999);
  const Floats actual = to_floats(run_graph(graph, x[0]));
  const Floats expected = to_floats(interpret(s.graph, x)[0]);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_NEAR(actual[i], expected[i], i < 8 ? 0.03 : 1e-6);
}

TEST(Quantize, TakesSamplesOfAnyLength) {
  Sketch s;
  const ValueId y =
      s(ops::MatMul{}, {s(ops::MatMul{}, {s.input({Dim::symbol("length"), 8}), s.random({8, 8})}),
                        s.random({8, 3})});
  Samples samples = random_samples({}, 4);
  samples.inputs = [](int64_t i) {
    return std::vector{random_tensor({i < 4 ? Ints{0, 1, 7, 2000}[i] : 33, 8}, i)};
  };
  const Graph graph = quantized(s, y, samples).graph;
  EXPECT_EQ(to_string(graph.type(graph.outputs()[0].value)), "float32[length,3]");
  EXPECT_TRUE(stays_near(s, graph, samples, 2 * kFewRoundings));
}

TEST(Quantize, RefusesBadSamplesByName) {
  Sketch s;
  const ValueId logarithm = s.graph.add_node(ops::Log{}, {s.input({1, 4})}, 1, "log").output();
  const ValueId y = s(ops::MatMul{}, {logarithm, s.random({4, 2})});
  for (const float value : {std::nanf(""), 0.0F}) {
    Samples samples = random_samples({});
    samples.inputs = [=](int64_t i) {
      return std::vector{Tensor::of<float>({1, 4}, {1, 2, 3, i == 6 ? value : 4})};
    };
    EXPECT_TRUE(refuses([&] { quantized(s, y, samples); },
                        {"sample 6", value == 0 ? "node 'log'" : "input 'x'"}));
  }
}

TEST(Quantize, RefusesAllZeroInputsAndLeavesDeadLayersInFloat) {
  Sketch s;
  const ValueId y = s(ops::MatMul{}, {s(ops::Relu{}, {s.input({1, 4})}), s.random({4, 2})});
  EXPECT_TRUE(refuses(
      [&] {
        quantized(s, y, random_samples({1, 4}, 4, 0, 0));
      },
      {"all zeros", "preprocessing"}));
  const QuantizedGraph result = quantized(s, y, random_samples({1, 4}, 4, -2, -1));
  EXPECT_NE(result.layers.at(0).float_reason.find("zero on every"), std::string::npos);
  EXPECT_TRUE(stays_near(s, result.graph, random_samples({1, 4}, 4, 1, 2), 1e-6));
}

TEST(Quantize, GivesAReasonForEachLayerLeftInFloatAndRefusesToStartTwice) {
  Sketch s;
  const ValueId y =
      s(ops::MatMul{}, {s.random({3, 5}), s(ops::MatMul{}, {s.input({5, 4}), s.random({4, 2})})});
  const QuantizedGraph result = quantized(s, y, random_samples({5, 4}));
  ASSERT_EQ(result.layers.size(), 2);
  EXPECT_EQ(result.layers[1].float_reason, "its constant is the first operand");
  EXPECT_EQ(result.layers[1].multiplications, 30);
  EXPECT_TRUE(refuses(
      [&] {
        ReconstructedNetwork(result.graph, {}, random_samples({5, 4}), {});
      },
      {"quantized already"}));
}

constexpr int64_t kClasses = 8;

Model dense_model(int64_t batch) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{batch, kClasses}});
  const ValueId hidden =
      builder.add(ops::MatMul{}, {x, builder.constant(random_tensor({kClasses, 256}, 1))});
  const ValueId weights = builder.constant(random_tensor({256, kClasses}, 2));
  graph.add_output("y", builder.add(ops::MatMul{}, {builder.add(ops::Relu{}, {hidden}), weights}));
  return model_of(graph);
}

TEST(Quantize, MeasuresBothModelsOnSamplesThatWereHeldOut) {
  for (const int64_t batch : {1, 7}) {
    const QuantizeResult result =
        quantize(dense_model(batch), labelled_samples(100), {.samples = 60});
    EXPECT_EQ(result.calibration_samples, 60);
    EXPECT_EQ(result.held_out_samples, 40);
    EXPECT_EQ(result.evaluation.samples, 40);
    // Eight bits at each of four places leave well over this.
    EXPECT_GT(result.evaluation.sqnr_db, 25);
    EXPECT_FALSE(result.collapsed);
    EXPECT_EQ(result.int8_share, 100);
    EXPECT_LT(result.quantized_cost.bytes, result.float_cost.bytes);
    EXPECT_EQ(summarize(result.model).precision, "int8");
    EXPECT_TRUE(
        refuses([&] { quantize(result.model, labelled_samples(5)); }, {"already quantized"}));
  }
}

TEST(Quantize, DoesNotDependOnTheOrderOfTheSamples) {
  ListDataset dataset = labelled_samples(50);
  const auto outputs = [&] {
    return to_floats(
        run(quantize(dense_model(1), dataset).model, {random_tensor({1, kClasses}, 99, 0, 1)})[0]);
  };
  const Floats forwards = outputs();
  std::ranges::reverse(dataset.samples);
  EXPECT_EQ(outputs(), forwards);
}

TEST(Quantize, FindsALabelOutOfRangeBeforeItCalibrates) {
  ListDataset dataset = labelled_samples(20);
  dataset.samples[13].truth.label = kClasses;
  std::set<std::string> stages;
  const Observer observer = {.progress = [&](std::string_view stage, int64_t, int64_t) {
    stages.emplace(stage);
    return true;
  }};
  EXPECT_TRUE(refuses([&] { quantize(dense_model(1), dataset, {.observer = observer}); },
                      {"sample 13", "label"}));
  EXPECT_EQ(stages, std::set<std::string>{"reading samples"});
}

TEST(Quantize, RefusesLabelsThatTheChosenOutputOfAClassifierLacks) {
  Sketch s;
  const ValueId x = s.input({1, 24});
  const ValueId scores = s(ops::MatMul{}, {x, s.random({24, 10})});
  s.graph.add_output("map", s.reshape(scores, {1, 2, 5}));
  s.graph.add_output("scores", scores);
  ListDataset data;
  for (int i = 0; i < 20; ++i) data.add(random_tensor({1, 24}, 500 + i), 99);
  const QuantizeOptions options{.engine = {.threads = 1}, .scoring = {.output = 1}};
  EXPECT_TRUE(refuses([&] { quantize(model_of(s.graph), data, options); }, {"99"}));
}

}  // namespace
}  // namespace octavo::testing
