#include "quant/placement/placement.h"

#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/tensor/movement.h"
#include "quant/recipe/words.h"
#include "quant/reconstructed.h"
#include "quant/targets/target_profile.h"

namespace octavo::testing {
namespace {

using quant::parse_target;
using quant::Precision;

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
  EXPECT_EQ(points(graph, {.target = parse_target("tensorrt")}), "x r0 shortcut r1 s2");
  EXPECT_EQ(points(graph, {.target = parse_target("openvino")}), "x r0 a shortcut r1 b s2");
  EXPECT_EQ(points(graph, {.target = parse_target("onnxruntime")}), "x r0 a shortcut r1 b s2 head");
}

TEST(Placement, NeedsNoNewRangeWhicheverLayersLeaveInt8) {
  const Graph graph = residual_network();
  const std::vector<WeightedLayer> layers = survey_layers(graph).layers;
  for (const quant::TargetProfile* profile : quant::target_profiles()) {
    const quant::Target target = parse_target(profile->word);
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

TEST(Placement, KeepsWeightsThatOverflowFp16InFloat32) {
  Sketch s;
  s.graph.add_output(
      "y", named(s, "big", ops::Conv{}, {s.input({1, 1, 2, 2}), s.random({1, 1, 1, 1}, 7e4, 8e4)}));
  const Placement placement = place_quantizers(s.graph, survey_layers(s.graph).layers,
                                               {.layers = {{"big", {Precision::kFloat16}}}});
  EXPECT_EQ(placement.layers[0].precision, Precision::kFloat32);
}

}  // namespace
}  // namespace octavo::testing
