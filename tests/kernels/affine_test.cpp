// The microkernels that convert rows: affine, the integer softmax, lookups and strided copies.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/guarded.h"

namespace octavo::kernels {
namespace {

using testing::Guarded;
using Rows = testing::KernelTest;

// All factors are small multiples of powers of two, so the float arithmetic is exact.
template <class From, class To>
void check_affine(const Kernels& k, Element from, Element to, bool has_other, bool multiplies) {
  constexpr int64_t kRows = 3;
  for (int64_t columns = 1; columns < 150; columns += 7) {
    const Guarded<From> x(kRows * columns, 0, 255);
    const Guarded<uint8_t> other(kRows * columns, 90, 110);
    const Guarded<float> scales(columns, -4, 4, 0.25);
    const Guarded<float> biases(columns, -40, 40, 0.5);
    const Guarded<To> y(kRows * (columns + 1) - 1);
    const RowFactors factors[kRows] = {{100, 0.5F}, {0, 1}, {128, 2}};
    const int32_t zero_point = to == Element::kUInt8 ? 31 : 0;
    k.affine({.rows = kRows,
              .columns = columns,
              .x = {from, x.bytes(), columns * bytes_of(from)},
              .y = {to, y.bytes(), (columns + 1) * bytes_of(to)},
              .row_factors = factors,
              .scales = scales.data(),
              .biases = biases.data(),
              .other = {Element::kUInt8, has_other ? other.bytes() : nullptr, columns},
              .other_factors = {100, 0.25F},
              .multiplies = multiplies,
              .bounds = {-20, 200},
              .zero_point = zero_point});
    for (int64_t i = 0; i < kRows * columns; ++i) {
      const int64_t r = i / columns;
      double value = (x[i] - double{factors[r].offset}) * factors[r].scale * scales[i % columns] +
                     biases[i % columns];
      const double term = (other[i] - 100) * 0.25;
      if (has_other) value = multiplies ? value * term : value + term;
      value = std::clamp(value, -20.0, 200.0);
      ASSERT_EQ(y[i + r], to == Element::kFloat ? value : std::nearbyint(value) + zero_point);
      ASSERT_TRUE(r == 0 || y[r * (columns + 1) - 1] == 0);
    }
  }
}

TEST_P(Rows, AffineFollowsItsFormulaAndWritesNothingElse) {
  using enum Element;
  for (const auto& [has_other, multiplies] :
       {std::pair(false, false), {true, false}, {true, true}}) {
    check_affine<float, float>(k, kFloat, kFloat, has_other, multiplies);
    check_affine<float, uint8_t>(k, kFloat, kUInt8, has_other, multiplies);
    check_affine<uint8_t, float>(k, kUInt8, kFloat, has_other, multiplies);
    check_affine<uint8_t, uint8_t>(k, kUInt8, kUInt8, has_other, multiplies);
  }
  check_affine<float, int16_t>(k, kFloat, kInt16, false, false);
  check_affine<uint8_t, int16_t>(k, kUInt8, kInt16, false, false);
  check_affine<int16_t, uint8_t>(k, kInt16, kUInt8, false, false);
  check_affine<int32_t, uint8_t>(k, kInt32, kUInt8, false, false);
  check_affine<int32_t, float>(k, kInt32, kFloat, false, false);
}

TEST_P(Rows, IntegerSoftmaxKeepsToItsErrorAndIsTheSameEverywhere) {
  constexpr int kShift = 3;
  constexpr double kUnit = std::numbers::ln2 / (1 << (kOctaveBits + kShift));
  for (const int32_t shift : {kShift, -1}) {
    for (int64_t count = 1; count < 300; count += 13) {
      const Guarded<int32_t> scores(count, -150000, 150000);
      const auto run = [&](const Kernels& table, RowFactors& factors) {
        const Guarded<int16_t> weights(round_up(count, 2 * kMaxLanes));
        table.integer_softmax({.rows = 1,
                               .count = count,
                               .scores = {Element::kInt32, scores.bytes()},
                               .shift = shift,
                               .scale = kUnit,
                               .weights = weights.bytes(),
                               .max_total = INT32_MAX,
                               .factors = &factors});
        return weights.vector();
      };
      RowFactors factors;
      RowFactors same;
      const std::vector<int16_t> weights = run(k, factors);
      ASSERT_EQ(weights, run(portable, same));
      ASSERT_EQ(factors.scale, same.scale);
      ASSERT_FLOAT_EQ(1 / factors.scale, std::accumulate(weights.begin(), weights.end(), 0.0F));
      const int32_t peak = std::ranges::max(scores.span());
      for (int64_t i = 0; i < std::ssize(weights); ++i) {
        const double expected = i < count ? 32767 * std::exp((scores[i] - peak) * kUnit) : 0;
        ASSERT_NEAR(weights[i], expected, i < count ? 1 + 7e-4 * expected : 0) << i;
      }
    }
  }
}

TEST_P(Rows, IntegerSoftmaxBoundsTheSumAndGivesMaskedScoresNothing) {
  constexpr int64_t kCount = 101;
  constexpr int64_t kStride = 128;
  const Guarded<float> scores(kCount, 0, 0);
  const Guarded<uint8_t> mask(2 * kCount, 1, 1);
  std::fill_n(mask.data(), 70, 0);
  const Guarded<int16_t> weights(2 * kStride);
  RowFactors factors[2];
  k.integer_softmax({.rows = 2,
                     .count = kCount,
                     .scores = {Element::kFloat, scores.bytes(), 0},
                     .shift = -1,
                     .scale = 1,
                     .mask = mask.bytes(),
                     .mask_stride = kCount,
                     .fill = -INFINITY,
                     .weights = weights.bytes(),
                     .weights_stride = 2 * kStride,
                     .max_total = 1 << 20,
                     .factors = factors,
                     .empty_scale = 7});
  EXPECT_LE(70 * weights[0], 1 << 20);
  EXPECT_NEAR(weights[69] * factors[0].scale * 70, 1, 1e-4);
  EXPECT_EQ(std::ranges::count(weights.span(), 0), 2 * kStride - 70);
  EXPECT_EQ(factors[1].scale, 7);
}

TEST_P(Rows, StandardizesAsPlainLoopsDoAndTheSameEverywhere) {
  for (int64_t count = 1; count < 70; ++count) {
    const Guarded<float> x(2 * count, -5000, 5000, 1e-3);
    RowFactors factors[2];
    RowFactors same[2];
    k.standardize({x.data(), 2, count, 1e-5F, true, factors});
    portable.standardize({x.data(), 2, count, 1e-5F, true, same});
    ASSERT_EQ(factors[1].offset, same[1].offset);
    ASSERT_EQ(factors[1].scale, same[1].scale);
    const std::span<float> row = x.span().subspan(count);
    const auto length = static_cast<double>(count);
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / length;
    double variance = 0;
    for (const float value : row) variance += (value - mean) * (value - mean) / length;
    ASSERT_NEAR(factors[1].offset, mean, 1e-6);
    ASSERT_NEAR(factors[1].scale * std::sqrt(variance + 1e-5), 1, 1e-5);
  }
}

TEST_P(Rows, LooksUpEveryByte) {
  const Guarded<uint8_t> table(256, 0, 255);
  for (const int64_t count : {1, 31, 64, 300, 1000}) {
    const Guarded<uint8_t> x(count);
    const Guarded<uint8_t> y(count);
    std::iota(x.data(), x.data() + count, 0);
    k.look_up_bytes(table.data(), x.data(), y.data(), count);
    for (int64_t i = 0; i < count; ++i) ASSERT_EQ(y[i], table[x[i]]) << i;
  }
}

TEST_P(Rows, CopiesRowsAndNothingBetweenThem) {
  for (int64_t bytes = 1; bytes < 1100; bytes += 1 + bytes / 8) {
    const Guarded<uint8_t> from(2 * bytes, 1, 255);
    const Guarded<uint8_t> to(2 * bytes + 1);
    k.copy_rows({from.bytes(), bytes, to.bytes(), bytes + 1, 2, bytes});
    std::vector<uint8_t> expected = from.vector();
    expected.insert(expected.begin() + bytes, 0);
    ASSERT_EQ(to.vector(), expected);
  }
}

TEST_P(Rows, SumsMoreBytesThanInt16Holds) {
  constexpr int64_t kPixels = 600;
  for (const int64_t channels : {3, 32, 75}) {
    const Guarded<uint8_t> x(kPixels * channels, 254, 255);
    const Guarded<int32_t> sums(channels);
    k.pool_sum({Element::kUInt8, x.bytes(), 1, 0, kPixels, channels, channels, sums.bytes()});
    std::vector<int32_t> expected(channels);
    for (int64_t i = 0; i < kPixels * channels; ++i) expected[i % channels] += x[i];
    ASSERT_EQ(sums.vector(), expected);
  }
}

TEST_P(Rows, ApproximateSigmoidKeepsToItsError) {
  const Guarded<float> x(4001, -15000, 15000, 1e-3);
  const Guarded<float> y(4001);
  k.unary({Unary::kApproxSigmoid}, x.data(), y.data(), 4001);
  for (int64_t i = 0; i < 4001; ++i) ASSERT_NEAR(y[i], 1 / (1 + std::exp(-x[i])), kApproxError);
}

OCTAVO_TEST_EVERY_TABLE(Rows);

}  // namespace
}  // namespace octavo::kernels
