#include "base/dtype.h"
#include "formats/common/metadata/equalization_scales.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "quant/equalization/scale_channels.h"
#include "quant/reconstructed.h"

namespace octavo::testing {
namespace {

// Magnitudes from 1 down to 1/100 along the first axis, or their inverses along the second.
ValueId spread_weights(Sketch& s, const Shape& shape, bool inverse) {
  Tensor weights = random_tensor(shape, 7);
  const int64_t axis = inverse ? 1 : 0;
  for (int64_t i = 0; i < weights.size(); ++i) {
    const auto place = static_cast<float>(i / strides_of(shape)[axis] % shape[axis]) /
                       static_cast<float>(shape[axis] - 1);
    weights.values<float>()[i] *= std::pow(100.0F, inverse ? place : -place);
  }
  return s.graph.add_constant(weights);
}

void expect_same_results(const Graph& graph, const Graph& source, const Shape& input) {
  verify(graph);
  // Beyond the samples' range, where a clip that had been scaled past would show.
  const std::vector<Tensor> x = {random_tensor(input, 99, -8, 8)};
  const std::vector<Tensor> expected = interpret(source, x);
  const std::vector<Tensor> actual = interpret(graph, x);
  // Only float rounding differs, a few times over.
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(near(actual[i], expected[i], 1e-5)) << to_text(graph);
}

// Expects the float results to stay, and returns the graph.
Graph equalized(const Sketch& s, const Shape& input) {
  Graph graph = reconstructed(s, samples_of(input))->float_graph();
  expect_same_results(graph, s.graph, input);
  return graph;
}

TEST(Equalize, RescuesChannelsThatAreAHundredTimesWeaker) {
  Sketch s;
  const Shape shape = {1, 8, 10, 10};
  const ValueId wide =
      s(ops::Relu{},
        {s(ops::Conv{}, {s.input(to_dims(shape)), spread_weights(s, {16, 8, 1, 1}, false)})});
  const ValueId filtered =
      s(ops::Relu{}, {s(ops::Conv{{.pads = {1, 1, 1, 1}}, 16}, {wide, s.random({16, 1, 3, 3})})});
  s.graph.add_output("y", s(ops::Conv{}, {filtered, spread_weights(s, {8, 16, 1, 1}, true)}));
  equalized(s, shape);
  // With one range for all channels, the weakest would get two steps.
  EXPECT_GT(sqnr_db(settled(*reconstructed(s, samples_of(shape))), s, samples_of(shape)), 25);
}

TEST(Equalize, FollowsChannelsThroughSumsShufflesAndPools) {
  Sketch s;
  const ValueId x = s(ops::Conv{}, {s.input({1, 4, 6, 6}), spread_weights(s, {6, 4, 1, 1}, false)});
  const ValueId sum =
      s(ops::LeakyRelu{}, {s(ops::Add{}, {x, s(ops::Conv{{}, 6}, {x, s.random({6, 1, 1, 1})})})});
  const ValueIds halves = s.graph.add_node(ops::Split{1, 2}, {sum}, 2).outputs;
  const ValueId up = s(ops::ConvTranspose{{}, 3}, {halves[1], s.random({3, 2, 1, 1})});
  const ValueId shuffled =
      s(ops::Gather{1}, {s(ops::Concat{1}, {up, halves[0]}), s.ints({8, 0, 5, 7, 2})});
  const ValueId pooled = s(ops::Flatten{}, {s(ops::GlobalMaxPool{}, {shuffled})});
  s.graph.add_output("y",
                     s(ops::Add{}, {s(ops::MatMul{}, {pooled, s.random({5, 3})}), s.random({3})}));
  const std::vector<WeightedLayer> layers = survey_layers(s.graph).layers;
  const ChannelClasses classes(s.graph, layers);
  EXPECT_EQ(classes.of(pooled).at(0), classes.of(x).at(2));
  Graph graph = s.graph;
  graph.set_name(pooled, "pooled");
  const std::vector<WeightedLayer> own = survey_layers(graph).layers;
  std::map<int64_t, float> scales;
  for (size_t i = 0; i < classes.size(); ++i)
    scales[std::ssize(scales)] = 0.5F + static_cast<float>(i);
  scale_channels(graph, own, ChannelClasses(graph, own), scales, {});
  expect_same_results(graph, s.graph, {1, 4, 6, 6});
  EXPECT_EQ(recorded_equalization_scales(graph, "pooled").value().factors.at(0),
            scales.at(classes.of(x).at(2)));
}

TEST(Equalize, LeavesChannelsThatMeetAClipOrAnOutput) {
  for (const bool clipped : {false, true}) {
    Sketch s;
    ValueId x = s(ops::Conv{}, {s.input({1, 4, 6, 6}), spread_weights(s, {6, 4, 1, 1}, false)});
    if (clipped) x = s(ops::Clip{}, {x, s.scalar(0), s.scalar(1)});
    s.graph.add_output("y", s.conv(x, 2));
    if (!clipped) s.graph.add_output("x", x);
    EXPECT_TRUE(ChannelClasses(s.graph, survey_layers(s.graph).layers).of(x).empty());
    equalized(s, {1, 4, 6, 6});
  }
}

TEST(Equalize, ScalesALayerNormOrElseAddsAMulBesideItsShortcut) {
  for (const bool shortcut : {false, true}) {
    Sketch s;
    const ValueId x =
        s(ops::LayerNormalization{},
          {s.input({1, 20, 16}), spread_weights(s, {16}, false), s.random({16}, 0, 0.01)});
    const ValueId y = s(ops::MatMul{}, {x, s.random({16, 16})});
    s.graph.add_output("y", shortcut ? s(ops::Add{}, {y, x}) : y);
    EXPECT_EQ(op_names(equalized(s, {1, 20, 16})),
              shortcut ? "LayerNormalization Mul MatMul Add" : "LayerNormalization MatMul");
  }
}

// Pinned ranges rule equalization out.
void pin_ranges(quant::Choices& choices) {
  for (auto& entry : choices.tensors) entry.second.pinned = true;
}

double gain_db(const Sketch& s, const Samples& samples) {
  return sqnr_db(settled(*reconstructed(s, samples)), s, samples) -
         sqnr_db(settled(*reconstructed(s, samples, pin_ranges)), s, samples);
}

TEST(Equalize, P13KeepsASqueezeExciteBlockAbove25Decibels) {
  Sketch s;
  const Shape shape = {1, 8, 12, 12};
  const ValueId wide =
      s(ops::Swish{},
        {s(ops::Conv{}, {s.input(to_dims(shape)), spread_weights(s, {32, 8, 1, 1}, false)})});
  const ValueId x =
      s(ops::Swish{}, {s(ops::Conv{{.pads = {1, 1, 1, 1}}, 32}, {wide, s.random({32, 1, 3, 3})})});
  const ValueId squeezed = s(
      ops::Swish{}, {s(ops::Conv{}, {s(ops::GlobalAveragePool{}, {x}), s.random({4, 32, 1, 1})})});
  const ValueId gate = s(ops::Sigmoid{}, {s(ops::Conv{}, {squeezed, s.random({32, 4, 1, 1})})});
  s.graph.add_output(
      "y", s(ops::Conv{}, {s(ops::Mul{}, {x, gate}), spread_weights(s, {8, 32, 1, 1}, true)}));
  equalized(s, shape);
  const Samples samples = samples_of(shape);
  EXPECT_GT(sqnr_db(settled(*reconstructed(s, samples)), s, samples), 25);
  EXPECT_LT(sqnr_db(settled(*reconstructed(s, samples, pin_ranges)), s, samples), 20);
}

TEST(Equalize, P15ScalesBehindAClipAndOnlyWhereThatHelps) {
  for (const bool uneven : {false, true}) {
    Sketch s;
    const Shape shape = {1, 8, 12, 12};
    const ValueId weights =
        uneven ? spread_weights(s, {16, 8, 1, 1}, false) : s.random({16, 8, 1, 1});
    const ValueId sums =
        s(ops::Mul{}, {s(ops::Conv{}, {s.input(to_dims(shape)), weights}), s.scalar(8)});
    const ValueId clipped = s(ops::Clip{}, {sums, s.scalar(0), s.scalar(6)});
    // The depthwise layer makes the weak channels as strong as the others.
    const Tensor taps = *s.graph.constant(spread_weights(s, {1, 16, 3, 3}, true));
    const ValueId filters =
        uneven ? s.graph.add_constant(taps.reshaped({16, 1, 3, 3})) : s.random({16, 1, 3, 3});
    s.graph.add_output("y", s(ops::Conv{{}, 16}, {clipped, filters}));
    EXPECT_EQ(op_names(equalized(s, shape)),
              uneven ? "Conv Mul Clip Mul Conv" : "Conv Mul Clip Conv");
    EXPECT_GE(gain_db(s, samples_of(shape)), uneven ? 10 : 0);
  }
}

TEST(Equalize, P24SmoothsOutliersInActivationsAndLeavesThoseInWeights) {
  Sketch s;
  Floats outliers(64, 1);
  outliers[5] = 60;
  const auto with_outlier = [&](Tensor tensor, const Shape& shape) {
    return evaluate(ops::Mul{}, std::vector{std::move(tensor), Tensor::of(shape, outliers)})[0];
  };
  const ValueId a = s.input({30, 64});
  const ValueId b = s.input({30, 64});
  const ValueId heavy = s.graph.add_constant(with_outlier(random_tensor({64, 16}, 3), {64, 1}));
  s.graph.add_output("y", s(ops::MatMul{}, {a, s.random({64, 16})}));
  s.graph.add_output("z", s(ops::MatMul{}, {b, heavy}));
  Samples samples = samples_of({});
  samples.inputs = [&](int64_t i) {
    return std::vector{with_outlier(random_tensor({30, 64}, i), {64}),
                       random_tensor({30, 64}, i + 2000)};
  };
  EXPECT_EQ(op_names(reconstructed(s, samples)->float_graph()), "Mul MatMul MatMul");
  EXPECT_GT(gain_db(s, samples), 3);
}

TEST(Equalize, WidensTheShortSideOfARangeBehindAGelu) {
  // One channel is a hundred times the others, whose negative parts all reach the same -0.17.
  Sketch s;
  Floats sizes(32, 2);
  sizes[0] = 200;
  const ValueId x =
      s(ops::Gelu{},
        {s(ops::Mul{}, {s.input({40, 32}), s.graph.add_constant(Tensor::of({32}, sizes))})});
  Tensor weights = random_tensor({32, 8}, 1);
  for (float& weight : weights.values<float>().first(8)) weight /= 100;
  s.graph.add_output("y", s(ops::MatMul{}, {x, s.graph.add_constant(weights)}));
  EXPECT_GT(gain_db(s, samples_of({40, 32})), 15);
}

}  // namespace
}  // namespace octavo::testing
