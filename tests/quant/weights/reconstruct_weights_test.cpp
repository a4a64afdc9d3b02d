#include "quant/weights/reconstruct_weights.h"

#include <numeric>

#include "base/dtype.h"
#include "kernels/gemm/headroom.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "quant/reconstructed.h"
#include "quant/weights/gptq.h"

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

TEST(ReconstructWeights, CancelsErrorsOnInputsThatMoveTogetherAndKeepsHeadroom) {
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
  const Im2colRows rows{.inputs = evaluate(ops::Add{}, terms)[0], .training = 3500};
  integers = reconstruct_weights(floats, {}, 0, 1, rows, {kernels_for(best_isa()), pool}).integers;
  EXPECT_LT(largest_sum_of_errors(), 1);
}

FloatWeights dense_layer(int64_t inputs, int64_t outputs) {
  return {
      {.inputs = inputs, .outputs = outputs}, random_tensor({outputs, inputs}, 4), Floats(outputs)};
}

ReconstructedLayer fit(const FloatWeights& floats, const Im2colRows& rows,
                       double lagrange_weight = 0, const WeightGrid& grid = {}) {
  ThreadPool pool(2);
  return reconstruct_weights(floats, grid, lagrange_weight, 1, rows,
                             {kernels_for(best_isa()), pool});
}

TEST(ReconstructWeights, CorrectsOnlyInputErrorsThatRecurOnHeldOutRows) {
  const FloatWeights floats = dense_layer(80, 40);
  for (const bool recurs : {true, false}) {
    // The float inputs are a quarter larger, which is 128 + x in quarter steps.
    Im2colRows rows{random_tensor({3000, 80}, 1, 0, 100, DType::kUInt8),
                    Tensor(DType::kUInt8, {3000, 80}), 0, 2500};
    for (int64_t i = 0; i < rows.inputs.size(); ++i) {
      const int x = rows.inputs.values<uint8_t>()[i];
      rows.input_errors.values<uint8_t>()[i] =
          static_cast<uint8_t>(recurs || i < 2500 * 80 ? 128 + x : 128);
    }
    const ReconstructedLayer weights = fit(floats, rows, 0, {.int16_depth = 0});
    EXPECT_EQ(weights.ridge_share, recurs ? 1 : 0);
    for (int64_t k = 0; k < 80; ++k) {
      const float exact = floats.row(39)[k];
      if (std::fabs(exact) > 0.7F) continue;  // It would be clipped.
      EXPECT_NEAR(
          weights.integers.matrix.values<int8_t>()[39 * 80 + k] * weights.integers.scales[39],
          exact * (recurs ? 1.25F : 1), 0.03);
    }
  }
}

// With few outputs the targets come from the output errors, and with many from the input errors.
TEST(ReconstructWeights, RidgeTargetsDoNotDependOnTheOrderOfTheProducts) {
  constexpr int64_t kInputs = 531;
  constexpr int64_t kRows = 1103;
  const FloatWeights many = dense_layer(kInputs, 300);
  FloatWeights few = dense_layer(kInputs, 5);
  std::copy_n(many.row(0).data(), few.matrix.size(), few.matrix.values<float>().data());
  const Im2colRows rows{random_tensor({kRows + 2, kInputs}, 1, 0, 255, DType::kUInt8),
                        random_tensor({kRows + 2, kInputs}, 2, 0, 200, DType::kUInt8), 0, kRows};
  ThreadPool pool(2);
  for (const Isa isa : available_isas()) {
    const Algebra algebra(kernels_for(isa), pool);
    const Gptq gptq(many.layer, rows, algebra);
    const Matrix found = gptq.ridge_targets(many).at(0);
    const Matrix expected = gptq.ridge_targets(few).at(0);
    float largest = 0;
    for (int64_t k = 0; k < kInputs; ++k) {
      for (int64_t output = 0; output < 5; ++output) {
        // Float sums of a thousand terms, for targets near 5.
        ASSERT_NEAR(found[k][output], expected[k][output], 1e-3);
        largest = std::max(largest, std::fabs(expected[k][output]));
      }
    }
    EXPECT_GT(largest, 1);
  }
}

TEST(ReconstructWeights, RoundsToNearestIfHeldOutInputsDoNotMoveAsTheOthersDid) {
  Im2colRows rows{.inputs = random_tensor({3000, 64}, 1, 0, 250, DType::kUInt8), .training = 2500};
  const std::span<uint8_t> x = rows.inputs.values<uint8_t>();
  for (int64_t i = 0; i < 2500 * 64; ++i) x[i] = x[i / 8 * 8];
  EXPECT_FALSE(fit(dense_layer(64, 40), rows).uses_gptq);
}

// Checks the bounds from their definition.
bool keeps_depth(const Tensor& matrix, int64_t inputs, int int16_depth) {
  const std::span<const int8_t> weights = matrix.values<int8_t>();
  std::map<std::pair<int64_t, int64_t>, int> l1_norms;
  for (int64_t i = 0; i < matrix.size(); ++i)
    l1_norms[{i / inputs, kernels::int16_accumulator_of(i % inputs, int16_depth)}] +=
        std::abs(weights[i]);
  return kernels::has_headroom(weights) && std::ranges::all_of(l1_norms, [](const auto& entry) {
           return entry.second <= kernels::kMaxAccumulatorNorm;
         });
}

TEST(ReconstructWeights, KeepsEveryDepthAndTakesGreaterOnesAsTheyAreWorthMore) {
  // The last block of each tap is short, and the two sections meet inside a group.
  constexpr int64_t kInputs = 412;
  FloatWeights floats = dense_layer(3 * kInputs, 34);
  floats.layer.inputs = kInputs;
  floats.layer.kernel = {3};
  const Im2colRows rows{.inputs = random_tensor({600, 3 * kInputs}, 1, 0, 60, DType::kUInt8),
                        .training = 500};
  for (const int int16_depth : {2, 4, 8}) {
    EXPECT_TRUE(keeps_depth(round_weights(floats, {int16_depth}, 1).matrix, kInputs, int16_depth));
    EXPECT_TRUE(
        keeps_depth(fit(floats, rows, 0, {int16_depth}).integers.matrix, kInputs, int16_depth));
  }
  EXPECT_FALSE(keeps_depth(round_weights(floats, {4}, 1).matrix, kInputs, 8));
  EXPECT_LE(fit(floats, rows, 0.1).grid.int16_depth, 2);
  const ReconstructedLayer fastest = fit(floats, rows, 1000);
  EXPECT_EQ(fastest.grid.int16_depth, 8);
  EXPECT_TRUE(keeps_depth(fastest.integers.matrix, kInputs, 8));
}

}  // namespace
}  // namespace octavo::testing
