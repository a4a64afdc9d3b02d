#include "quant/targets/targets.h"

#include "base/dtype.h"
#include "compile/compile.h"
#include "interp/interpreter.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "quant/placement/placement.h"
#include "runtime/request.h"
#include "support/checks.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

using quant::Precision;
using quant::Target;

ValueId round_trip(Sketch& s, ValueId x, const Quantizer& q) {
  const ValueId zero = s.graph.add_constant(from_ints(q.dtype(), {}, {q.zero_point}));
  const ValueId levels = s(ops::QuantizeLinear{}, {x, s.scalar(q.scale), zero});
  return s(ops::DequantizeLinear{}, {levels, s.scalar(q.scale), zero});
}

ValueId named(Sketch& s, const std::string& name, Op op, ValueIds inputs) {
  const ValueId id = s.graph.add_node(std::move(op), std::move(inputs), 1, name).output();
  s.graph.set_name(id, name);
  return id;
}

ValueId conv(Sketch& s, const std::string& name, ValueId x) {
  return named(s, name, ops::Conv{}, {x, s.random({4, 4, 1, 1})});
}

// A block with a projected shortcut, then one with a plain one, then a head.
Graph residual_network() {
  Sketch s;
  ValueId x = named(s, "r0", ops::Relu{}, {conv(s, "stem", s.input({1, 4, 4, 4}))});
  x = named(s, "s1", ops::Add{}, {conv(s, "a", x), conv(s, "shortcut", x)});
  x = named(s, "r1", ops::Relu{}, {x});
  x = named(s, "s2", ops::Add{}, {x, conv(s, "b", x)});
  s.graph.add_output("y", named(s, "scores", ops::Sigmoid{}, {conv(s, "head", x)}));
  s.graph.set_name(s.graph.inputs()[0].value, "x");
  return s.graph;
}

std::string points(const Graph& graph, const quant::Choices& choices) {
  std::string names;
  for (const auto& entry : place_quantizers(graph, survey_layers(graph).layers, choices).points)
    names += (names.empty() ? "" : " ") + graph.value(entry.first).name;
  return names;
}

TEST(Placement, GivesEachTargetTheQuantizersThatItFuses) {
  const Graph graph = residual_network();
  EXPECT_EQ(points(graph, {}), "x r0 r1 s2");
  EXPECT_EQ(points(graph, {.target = Target::kTensorRt}), "x r0 shortcut r1 s2");
  EXPECT_EQ(points(graph, {.target = Target::kOpenVino}), "x r0 a shortcut r1 b s2");
  EXPECT_EQ(points(graph, {.target = Target::kOnnxRuntime}), "x r0 a shortcut r1 b s2 head");
}

TEST(Placement, NeedsNoNewRangeWhicheverLayersLeaveInt8) {
  const Graph graph = residual_network();
  const std::vector<WeightedLayer> layers = survey_layers(graph).layers;
  for (const Target target :
       {Target::kOctavo, Target::kOnnxRuntime, Target::kOpenVino, Target::kTensorRt}) {
    const Placement full = place_quantizers(graph, layers, {.target = target});
    for (int code = 0; code < 243; ++code) {
      quant::Choices choices{.target = target};
      for (int rest = code; const WeightedLayer& layer : layers) {
        choices.layers[layer.node->name].precision = static_cast<Precision>(rest % 3);
        rest /= 3;
      }
      const Placement placement = place_quantizers(graph, layers, choices);
      for (const auto& entry : placement.points) ASSERT_TRUE(full.points.contains(entry.first));
      for (const quant::LayerChoice& layer : placement.layers)
        ASSERT_EQ(layer.reason.empty(), layer.precision == Precision::kInt8);
    }
  }
}

TEST(Placement, LetsPinnedRangesAndWideLayersDecideForTheirGroup) {
  Sketch s;
  const ValueId first = conv(s, "first", s.input({1, 4, 2, 2}));
  s.graph.add_output("y",
                     conv(s, "last", named(s, "moved", ops::Transpose{{0, 1, 3, 2}}, {first})));
  s.graph.set_name(s.graph.inputs()[0].value, "x");
  const std::vector<WeightedLayer> layers = survey_layers(s.graph).layers;
  quant::Choices choices{.tensors = {{"x", {0, 1}}, {"first", {-1, 2}}, {"moved", {0, 3}}}};
  const auto shared = [&] {
    return group_choices(s.graph, layers, place_quantizers(s.graph, layers, choices), choices)
        .at(1);
  };
  EXPECT_EQ(shared(), (quant::TensorChoice{-1, 3}));
  choices.tensors["moved"].pinned = true;
  choices.layers["last"].precision = Precision::kInt16;
  EXPECT_EQ(shared(), (quant::TensorChoice{0, 3, 16, true}));
  choices.tensors.erase("x");
  EXPECT_TRUE(refuses([&] { shared(); }, {"'x'", "no range"}));
}

TEST(Placement, KeepsWeightsThatOverflowHalvesInFloat32) {
  Sketch s;
  s.graph.add_output(
      "y", named(s, "big", ops::Conv{}, {s.input({1, 1, 2, 2}), s.random({1, 1, 1, 1}, 7e4, 8e4)}));
  const Placement placement = place_quantizers(s.graph, survey_layers(s.graph).layers,
                                               {.layers = {{"big", {Precision::kFloat16}}}});
  EXPECT_EQ(placement.layers[0].precision, Precision::kFloat32);
}

Graph int8_conv(const Quantizer& q, bool integer_bias, bool relu) {
  Sketch s;
  const ValueId x = round_trip(s, s.input({1, 4, 2, 2}), q);
  const ValueId bias = integer_bias ? named(s, "bias", ops::DequantizeLinear{},
                                            {s.random({4}, -9, 9, DType::kInt32), s.scalar(0.5F)})
                                    : s.random({4});
  const ValueId weights =
      s(ops::DequantizeLinear{}, {s.random({4, 4, 1, 1}, -9, 9, DType::kInt8), s.scalar(0.1F)});
  const ValueId y = named(s, "conv", ops::Conv{}, {x, weights, bias});
  s.graph.add_output("y", relu ? round_trip(s, named(s, "relu", ops::Relu{}, {y}), q) : y);
  return s.graph;
}

TEST(Targets, NameTheNodeThatBreaksARule) {  // P9, P10
  const Quantizer symmetric{DType::kInt8, 0.1F, 0};
  const Quantizer unsigned_zero{DType::kUInt8, 0.1F, 0};
  const auto check = [](Graph graph, Target target) {
    return [=] { check_target(graph, target); };
  };
  const Target nvidia = Target::kTensorRt;
  check_target(int8_conv(symmetric, false, true), nvidia);
  EXPECT_TRUE(refuses(check(int8_conv(symmetric, true, true), nvidia), {"'bias'", "float"}));
  EXPECT_TRUE(refuses(check(int8_conv(unsigned_zero, false, true), nvidia), {"not uint8"}));
  EXPECT_TRUE(refuses(check(int8_conv({DType::kInt8, 0.1F, -128}, false, true), nvidia),
                      {"QuantizeLinear", "zero points"}));

  const Target ort = Target::kOnnxRuntime;
  check_target(int8_conv(unsigned_zero, true, true), ort);
  EXPECT_TRUE(refuses(check(int8_conv(unsigned_zero, true, false), ort), {"'conv'", "in float"}));
  EXPECT_TRUE(refuses(check(int8_conv(symmetric, true, true), ort), {"'conv'", "'relu'"}));
  EXPECT_TRUE(
      refuses(check(int8_conv({DType::kUInt8, 0, 0}, true, true), Target::kOctavo), {"positive"}));
}

Tensor on_kernels(const Graph& graph, const Tensor& x, Isa isa) {
  Request request(compile(graph, isa));
  for (const StepProfile& step : request.profile({x})) EXPECT_NE(step.kernel, "reference");
  return request.run({x})[0];
}

// Scales are powers of two, so the reference's floats are exact and half of the results are ties.
TEST(Rounding, TakesTiesToEvenInFusedOperators) {  // P20
  const Quantizer fine{DType::kUInt8, 0.25F, 127};
  for (int form = 0; form < 4; ++form) {
    Sketch s;
    const ValueId x = round_trip(s, s.input({1, 16, 4, 4}), fine);
    const ValueId weights =
        s(ops::DequantizeLinear{}, {s.random({16, 16, 1, 1}, -1, 1, DType::kInt8), s.scalar(1)});
    const ValueId y = form == 0   ? s(ops::Add{}, {x, s.transpose(x, {0, 1, 3, 2})})
                      : form == 1 ? s(ops::Conv{}, {x, weights})
                      : form == 2 ? s(ops::AveragePool{{.kernel_shape = {1, 2}}}, {x})
                                  : round_trip(s, x, {DType::kUInt8, 1, 3});  // Unequal pairs stay.
    s.graph.add_output("y", round_trip(s, y, {DType::kUInt8, form == 2 ? 0.25F : 0.5F, 129}));
    const Tensor input = random_tensor({1, 16, 4, 4}, form, -8, 8);
    for (const Isa isa : available_isas())
      EXPECT_TRUE(near(on_kernels(s.graph, input, isa), interpret(s.graph, {input})[0], 0)) << form;
  }
}

TEST(Rounding, Of16BitTensorsIsExactOnKernels) {
  for (const Quantizer& q : {Quantizer{DType::kUInt16, 0.5F, 301}, {DType::kInt16, 0.37F, 0}}) {
    Sketch s;
    s.graph.add_output("y", round_trip(s, s(ops::Mul{}, {s.input({999}), s.scalar(0.25F)}), q));
    const Tensor x = cast(random_tensor({999}, 1, -2e5, 2e5, DType::kInt32), DType::kFloat32);
    for (const Isa isa : available_isas())
      EXPECT_TRUE(near(on_kernels(s.graph, x, isa), interpret(s.graph, {x})[0], 0));
  }
}

}  // namespace
}  // namespace octavo::testing
