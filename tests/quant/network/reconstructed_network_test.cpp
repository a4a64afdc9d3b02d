#include "quant/network/reconstructed_network.h"

#include <array>

#include "kernels/gemm/headroom.h"
#include "quant/reconstructed.h"

namespace octavo::testing {
namespace {

class Rebuilding : public ::testing::Test {
 protected:
  Rebuilding() {
    const ValueId inner = s_(ops::Relu{}, {s_.conv(s_.input({1, 8, 10, 10}), 8)});
    s_.graph.add_output("y", s_.conv(inner, 4));
    network_ = reconstructed(s_, samples_);
    for (const WeightedLayer& layer : survey_layers(network_->float_graph()).layers)
      names_.push_back(layer.node->name);
  }

  Graph built(const Edit& edit) const {
    quant::Choices choices = network_->choices();
    edit(choices);
    return network_->build(choices).graph;
  }

  // The integers of each INT8 layer, and their scales.
  static std::vector<std::array<Tensor, 2>> weights_of(const Graph& graph) {
    std::vector<std::array<Tensor, 2>> weights;
    for (const Node& node : graph.nodes()) {
      const Tensor* stored = graph.constant(node.input(0));
      if (node.op.is<ops::DequantizeLinear>() && stored != nullptr &&
          stored->dtype() == DType::kInt8)
        weights.push_back({*stored, *graph.constant(node.inputs[1])});
    }
    return weights;
  }

  double decibels(const Graph& graph) const { return sqnr_db(graph, s_, samples_); }

  Sketch s_;
  Samples samples_ = samples_of({1, 8, 10, 10});
  std::unique_ptr<ReconstructedNetwork> network_;
  Strings names_;
};

TEST_F(Rebuilding, KeepsTheVeryWeightsForOtherRangesAndBits) {
  const Graph before = settled(*network_);
  const auto change = [&](float factor, int bits) {
    const Graph after = built([=](quant::Choices& choices) {
      for (auto& [name, range] : choices.tensors)
        range = {range.low * factor, range.high * factor, bits};
    });
    for (const size_t i : {0, 1})
      EXPECT_EQ(weights_of(after).at(i)[0].bytes(), weights_of(before).at(i)[0].bytes());
    return decibels(after) - decibels(before);
  };
  EXPECT_NEAR(change(4, 8), -8, 4);
  EXPECT_GT(change(1, 16), 1);
}

TEST_F(Rebuilding, RoundsOnlyTheLayerWhoseGridChanges) {
  const auto before = weights_of(settled(*network_));
  const Edit per_tensor = [&](quant::Choices& choices) {
    choices.layers[names_[1]].per_channel = false;
  };
  const auto after = weights_of(built(per_tensor));
  EXPECT_EQ(after.at(0)[0].bytes(), before[0][0].bytes());
  EXPECT_EQ(after.at(1)[1].size(), 1);
  EXPECT_EQ(weights_of(built(per_tensor)).at(1)[0].bytes(), after[1][0].bytes());
  EXPECT_GT(decibels(built(per_tensor)), 30);
  const auto free = weights_of(
      built([&](quant::Choices& choices) { choices.layers[names_[0]].int16_depth = 0; }));
  EXPECT_FALSE(kernels::has_headroom(free.at(0)[0].values<int8_t>()));
}

TEST_F(Rebuilding, ReturnsLayersToFloat) {
  const Graph graph = built([&](quant::Choices& choices) {
    for (const std::string& name : names_)
      choices.layers[name].precision = quant::Precision::kFloat32;
  });
  EXPECT_GT(decibels(graph), 100);
}

TEST_F(Rebuilding, ReconstructsAroundSixteenBitsFloatLayersAndOtherSchemes) {
  const std::vector<Edit> edits = {
      [](quant::Choices& choices) {
        for (auto& entry : choices.tensors) entry.second.bits = 16;
      },
      [&](quant::Choices& choices) {
        choices.layers[names_[0]].precision = quant::Precision::kFloat32;
      },
      [&](quant::Choices& choices) { choices.layers[names_[0]].per_channel = false; },
      [](quant::Choices& choices) { choices.scheme = quant::Scheme::kSymmetric; },
      [](quant::Choices& choices) { choices.scheme = quant::Scheme::kPowerOfTwo; }};
  for (const Edit& edit : edits)
    EXPECT_GT(decibels(settled(*reconstructed(s_, samples_, edit))), 28);
  for (const auto& [integers, scales] :
       weights_of(settled(*reconstructed(s_, samples_, edits.back())))) {
    for (const float scale : to_floats(scales))
      EXPECT_EQ(std::exp2(std::round(std::log2(scale))), scale);
  }
}

TEST_F(Rebuilding, NeedsNoSamples) {
  const ReconstructedNetwork bare(network_->float_graph(), network_->choices(), {}, {});
  EXPECT_GT(decibels(settled(bare)), 30);
  EXPECT_EQ(bare.build(bare.choices()).layers.at(0).multiplications, 100 * 8 * 72);
}

TEST_F(Rebuilding, HoldsOnlyTheSamplesThatTheMemoryLimitAllows) {
  const auto held = [&](uint64_t limit, std::string& warning) {
    Samples many = samples_;
    many.count = 3000;
    ThreadPool pool(2);
    const Observer observer{.warning = [&](std::string_view text) { warning = text; }};
    return take_reconstruction_set(network_->float_graph(), many,
                                   {.observer = observer, .memory_limit = limit}, pool)
        .inputs.size();
  };
  std::string warning;
  EXPECT_EQ(held(0, warning), 256);
  // A sample's input alone has 3200 bytes.
  EXPECT_LT(held(320'000, warning), 100);
  EXPECT_EQ(warning, "");
  EXPECT_EQ(held(3000, warning), 0);
  EXPECT_NE(warning.find("`memory_limit`"), std::string::npos);
  EXPECT_GT(decibels(settled(*reconstructed(s_, samples_, {}, {.memory_limit = 3000}))), 30);
}

}  // namespace
}  // namespace octavo::testing
