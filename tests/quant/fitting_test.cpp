#include <numeric>

#include "base/dtype.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/reduce.h"
#include "quant/fitted.h"
#include "quant/weights/fit_weights.h"

namespace octavo::testing {
namespace {

TEST(Algebra, FactorsTheCovarianceOnEveryInstructionSet) {
  constexpr int64_t kSize = 150;
  constexpr int64_t kCount = 400;
  const Tensor series = random_tensor({kSize, kCount}, 1, 0, 255, DType::kUInt8);
  const std::vector<double> x = to_doubles(series);
  const auto mean = [&](int64_t i) {
    return std::accumulate(&x[i * kCount], &x[i * kCount] + kCount, 0.0) / kCount;
  };
  ThreadPool pool(2);
  for (const Isa isa : available_isas()) {
    const Algebra algebra(kernels_for(isa), pool);
    Matrix factor = algebra.covariance(series.values<uint8_t>(), kCount);
    algebra.factorize(factor);
    for (int64_t i = 0; i < kSize; i += 7) {
      for (int64_t j = 0; j <= i; j += 3) {
        const double moment =
            std::inner_product(&x[i * kCount], &x[i * kCount] + kCount, &x[j * kCount], 0.0) /
            kCount;
        // Float sums, of variances near 5000.
        ASSERT_NEAR(std::inner_product(factor[j], factor[j] + j + 1, factor[i], 0.0),
                    moment - mean(i) * mean(j), 0.02);
      }
    }
  }
}

TEST(FitWeights, CancelsErrorsOnInputsThatMoveTogetherAndKeepsHeadroom) {
  constexpr int64_t kInputs = 131;
  Sketch s;
  s.graph.add_output("y", s(ops::MatMul{}, {s.input({4000, kInputs}), s.random({kInputs, 20})}));
  const WeightedLayer layer = survey_layers(s.graph).layers.at(0);
  // Each row is one level, give or take two steps.
  const std::vector<Tensor> terms = {random_tensor({4000, 1}, 1, 0, 250, DType::kUInt8),
                                     random_tensor({4000, kInputs}, 2, 0, 4, DType::kUInt8)};
  ThreadPool pool(2);
  const FloatWeights floats = FloatWeights::of(s.graph, layer);
  QuantizedWeights integers = round_weights(floats, {}, 1);
  const Floats exact = to_floats(layer.to_matrix(*s.graph.constant(layer.weights())));
  const auto largest_sum_of_errors = [&] {
    double largest = 0;
    for (int64_t row = 0; row < 20; ++row) {
      double sum = 0;
      for (int64_t k = row * kInputs; k < (row + 1) * kInputs; ++k) {
        const std::span<const int8_t> rounded = integers.matrix.values<int8_t>();
        sum += static_cast<float>(rounded[k]) - exact[k] / integers.scales[row];
        EXPECT_TRUE(k == row * kInputs || kernels::has_headroom(rounded[k - 1], rounded[k]));
      }
      largest = std::max(largest, std::fabs(sum));
    }
    return largest;
  };
  EXPECT_GT(largest_sum_of_errors(), 3);
  const Im2colRows patches{.inputs = evaluate(ops::Add{}, terms)[0], .fitting = 3500};
  integers = fit_weights(floats, {}, 0, 1, patches, {kernels_for(best_isa()), pool}).integers;
  EXPECT_LT(largest_sum_of_errors(), 1);
}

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
  const Graph graph =
      quantize_graph(s.graph, {8, input, [](int64_t) { return "sample"; }}, {}).graph;
  const auto mean = [&](const Graph& g) {
    return scalar_of(evaluate(ops::ReduceMean{}, interpret(g, input(99)))[0]);
  };
  // With only the mean before it restored, it would be 0.075 against 0.045.
  EXPECT_NEAR(mean(graph), mean(s.graph), 0.005);
}

FloatWeights dense_layer(int64_t inputs, int64_t outputs) {
  return {
      {.inputs = inputs, .outputs = outputs}, random_tensor({outputs, inputs}, 4), Floats(outputs)};
}

FittedWeights fit(const FloatWeights& floats, const Im2colRows& patches, double worth = 0,
                  const WeightGrid& grid = {}) {
  ThreadPool pool(2);
  return fit_weights(floats, grid, worth, 1, patches, {kernels_for(best_isa()), pool});
}

TEST(FitWeights, RefitsOnlyToDriftThatRecursOnHeldOutPatches) {
  const FloatWeights floats = dense_layer(80, 40);
  for (const bool recurs : {true, false}) {
    // The float inputs are a quarter larger, which is 128 + x in quarter steps.
    Im2colRows patches{random_tensor({3000, 80}, 1, 0, 100, DType::kUInt8),
                       Tensor(DType::kUInt8, {3000, 80}), 0, 2500};
    for (int64_t i = 0; i < patches.inputs.size(); ++i) {
      const int x = patches.inputs.values<uint8_t>()[i];
      patches.drift.values<uint8_t>()[i] =
          static_cast<uint8_t>(recurs || i < 2500 * 80 ? 128 + x : 128);
    }
    const FittedWeights weights = fit(floats, patches, 0, {.span = 0});
    EXPECT_EQ(weights.refit, recurs ? 1 : 0);
    for (int64_t k = 0; k < 80; ++k) {
      const float exact = floats.row(39)[k];
      if (std::fabs(exact) > 0.7F) continue;  // It would pass the scale's reach.
      EXPECT_NEAR(
          weights.integers.matrix.values<int8_t>()[39 * 80 + k] * weights.integers.scales[39],
          exact * (recurs ? 1.25F : 1), 0.03);
    }
  }
}

TEST(FitWeights, RoundsToNearestIfHeldOutInputsDoNotMoveAsTheOthersDid) {
  Im2colRows patches{.inputs = random_tensor({3000, 64}, 1, 0, 250, DType::kUInt8),
                     .fitting = 2500};
  const std::span<uint8_t> x = patches.inputs.values<uint8_t>();
  for (int64_t i = 0; i < 2500 * 64; ++i) x[i] = x[i / 8 * 8];
  EXPECT_FALSE(fit(dense_layer(64, 40), patches).compensated);
}

// Checks the bounds from their definition.
bool keeps_span(const Tensor& matrix, int64_t inputs, int span) {
  const std::span<const int8_t> weights = matrix.values<int8_t>();
  std::map<std::pair<int64_t, int64_t>, int> masses;
  for (int64_t i = 0; i < matrix.size(); ++i)
    masses[{i / inputs, kernels::headroom_group(i % inputs, span)}] += std::abs(weights[i]);
  return kernels::has_headroom(weights) && std::ranges::all_of(masses, [](const auto& entry) {
           return entry.second <= kernels::kGroupMass;
         });
}

TEST(FitWeights, KeepsEverySpanAndTakesLongerOnesAsTheyAreWorthMore) {
  // The last block of each tap is short, and the two sections meet inside a group.
  constexpr int64_t kInputs = 412;
  FloatWeights floats = dense_layer(3 * kInputs, 34);
  floats.layer.inputs = kInputs;
  floats.layer.kernel = {3};
  const Im2colRows patches{.inputs = random_tensor({600, 3 * kInputs}, 1, 0, 60, DType::kUInt8),
                           .fitting = 500};
  for (const int span : {2, 4, 8}) {
    EXPECT_TRUE(keeps_span(round_weights(floats, {span}, 1).matrix, kInputs, span));
    EXPECT_TRUE(keeps_span(fit(floats, patches, 0, {span}).integers.matrix, kInputs, span));
  }
  EXPECT_FALSE(keeps_span(round_weights(floats, {4}, 1).matrix, kInputs, 8));
  EXPECT_LE(fit(floats, patches, 0.1).grid.span, 2);
  const FittedWeights fastest = fit(floats, patches, 1000);
  EXPECT_EQ(fastest.grid.span, 8);
  EXPECT_TRUE(keeps_span(fastest.integers.matrix, kInputs, 8));
}

class Rebuilding : public ::testing::Test {
 protected:
  Rebuilding() {
    const ValueId inner = s_(ops::Relu{}, {s_.conv(s_.input({1, 8, 10, 10}), 8)});
    s_.graph.add_output("y", s_.conv(inner, 4));
    network_ = fitted(s_, samples_);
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
  std::unique_ptr<FittedNetwork> network_;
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
  const auto free =
      weights_of(built([&](quant::Choices& choices) { choices.layers[names_[0]].span = 0; }));
  EXPECT_FALSE(kernels::has_headroom(free.at(0)[0].values<int8_t>()));
}

TEST_F(Rebuilding, ReturnsLayersToFloat) {
  const Graph graph = built([&](quant::Choices& choices) {
    for (const std::string& name : names_)
      choices.layers[name].precision = quant::Precision::kFloat32;
  });
  EXPECT_GT(decibels(graph), 100);
}

TEST_F(Rebuilding, FitsAroundSixteenBitsFloatLayersAndOtherSchemes) {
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
  for (const Edit& edit : edits) EXPECT_GT(decibels(settled(*fitted(s_, samples_, edit))), 28);
  for (const auto& [integers, scales] : weights_of(settled(*fitted(s_, samples_, edits.back())))) {
    for (const float scale : to_floats(scales))
      EXPECT_EQ(std::exp2(std::round(std::log2(scale))), scale);
  }
}

TEST_F(Rebuilding, NeedsNoSamples) {
  const FittedNetwork bare(network_->float_graph(), network_->choices(), {}, {});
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
  EXPECT_GT(decibels(settled(*fitted(s_, samples_, {}, {.memory_limit = 3000}))), 30);
}

}  // namespace
}  // namespace octavo::testing
