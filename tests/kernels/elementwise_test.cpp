#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/guarded.h"

namespace octavo::kernels {
namespace {

using testing::Guarded;
using Elementwise = testing::KernelTest;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

double exact(Unary function, double x) {
  const double sigmoid = 1 / (1 + std::exp(-x));
  switch (function) {
    case Unary::kElu:
      return x < 0 ? std::expm1(x) : x;
    case Unary::kErf:
      return std::erf(x);
    case Unary::kExp:
      return std::exp(x);
    case Unary::kGelu:
      return x * std::erfc(-x / std::sqrt(2.0)) / 2;
    case Unary::kGeluTanh:
      return x * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2;
    case Unary::kMish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case Unary::kSwish:
      return x * sigmoid;
    case Unary::kTanh:
      return std::tanh(x);
    default:
      return sigmoid;
  }
}

TEST_P(Elementwise, FindsANanAtAnyPlaceButNoInfinity) {
  for (const int64_t count : {0, 1, 7, 8, 15, 16, 17, 63, 64, 65, 200}) {
    const Guarded<float> x(count, -9, 9);
    for (int64_t place = 0; place < count; ++place) {
      x[place] = NAN;
      EXPECT_TRUE(GetParam()->has_nan(x.data(), count)) << place << " of " << count;
      x[place] = place % 2 == 0 ? kInfinity : -kInfinity;
    }
    EXPECT_FALSE(GetParam()->has_nan(x.data(), count)) << count;
  }
}

TEST_P(Elementwise, TranscendentalsAreAccurateAndTheSameEverywhere) {
  for (const Unary function :
       {Unary::kElu, Unary::kErf, Unary::kExp, Unary::kGelu, Unary::kGeluTanh, Unary::kMish,
        Unary::kSigmoid, Unary::kSwish, Unary::kTanh}) {
    for (const double unit : {1e-7, 5e-4, 8.8e-3}) {
      constexpr int64_t kCount = 2003;
      const Guarded<float> x(kCount, -10000, 10000, unit);
      const Guarded<float> y(kCount);
      const Guarded<float> same(kCount);
      k.unary({function, 1}, x.data(), y.data(), kCount);
      portable.unary({function, 1}, x.data(), same.data(), kCount);
      ASSERT_EQ(y.vector(), same.vector());
      for (int64_t i = 0; i < kCount; ++i) {
        // A few units in the last place of the result, or of 1 where the result is smaller.
        const double expected = exact(function, x[i]);
        ASSERT_NEAR(y[i], expected, 6e-7 * std::max(std::fabs(expected), 1.0))
            << int(function) << " of " << x[i];
      }
    }
  }
}

TEST_P(Elementwise, ApproximateActivationsKeepToTheirError) {
  for (const auto& [approximate, function] : {std::pair(Unary::kApproxGelu, Unary::kGelu),
                                              std::pair(Unary::kApproxGeluTanh, Unary::kGeluTanh),
                                              std::pair(Unary::kApproxSwish, Unary::kSwish)}) {
    for (const double unit : {1.3e-3, 0.1}) {
      constexpr int64_t kCount = 2003;
      const Guarded<float> x(kCount, -10000, 10000, unit);
      const Guarded<float> y(kCount);
      k.unary({approximate}, x.data(), y.data(), kCount);
      for (int64_t i = 0; i < kCount; ++i) {
        const double expected = exact(function, x[i]);
        ASSERT_NEAR(y[i], expected, kApproxError * std::max(expected, 1.0)) << x[i];
      }
    }
  }
}

TEST_P(Elementwise, ActivatedEpiloguesEqualTheirFormula) {
  constexpr int64_t kRows = 6;
  for (const Unary function : {Unary::kIdentity, Unary::kClip, Unary::kHardSwish, Unary::kLeakyRelu,
                               Unary::kApproxSwish, Unary::kElu}) {
    for (const int64_t columns : {3, 16, 27, 64, 91}) {
      const int64_t lanes = round_up(columns, k.lanes);
      const Guarded<int32_t> accumulators(kRows * lanes, -900, 900);
      const std::vector<int32_t> given = accumulators.vector();
      const Guarded<float> scales(lanes, 1, 9, 1e-3);
      const Guarded<float> multipliers(lanes, 20, 90);
      const Guarded<float> highs(lanes, 100, 244);
      const Guarded<uint8_t> output(kRows * columns);
      const Activation activation{function, 0.5F, 6};
      k.epilogue({.accumulators = accumulators.bytes(),
                  .accumulator_stride = lanes * 4,
                  .rows = kRows,
                  .columns = columns,
                  .scales = scales.data(),
                  .activation = activation,
                  .multipliers = multipliers.data(),
                  .low = -11,
                  .highs = highs.data(),
                  .zero_point = 11,
                  .output = output.bytes(),
                  .output_stride = columns,
                  .output_element = Element::kUInt8});
      for (int64_t i = 0; i < kRows * columns; ++i) {
        const int64_t c = i % columns;
        float value = static_cast<float>(given[i / columns * lanes + c]) * scales[c];
        portable.unary(activation, &value, &value, 1);
        ASSERT_EQ(output[i],
                  std::nearbyint(std::clamp(value * multipliers[c], -11.0F, highs[c])) + 11);
      }
    }
  }
}

TEST_P(Elementwise, ExponentialHandlesTheEnds) {
  std::vector<float> x = {-kInfinity, -200, 88.7F, 89, kInfinity, std::nanf("")};
  k.unary({Unary::kExp}, x.data(), x.data(), std::ssize(x));
  EXPECT_EQ(x[0], 0);
  EXPECT_EQ(x[1], 0);
  EXPECT_NEAR(x[2] / std::exp(double{88.7F}), 1, 1e-6);
  EXPECT_EQ(x[3], kInfinity);
  EXPECT_EQ(x[4], kInfinity);
  EXPECT_TRUE(std::isnan(x[5]));
}

TEST_P(Elementwise, GatesCloseOnHugeNegativeInputs) {
  for (const Unary function :
       {Unary::kSigmoid, Unary::kSwish, Unary::kGelu, Unary::kGeluTanh, Unary::kMish}) {
    float x = std::numeric_limits<float>::lowest();
    k.unary({function, 1}, &x, &x, 1);
    EXPECT_EQ(x, 0) << int(function);
  }
}

TEST_P(Elementwise, QuantizeRoundsHalvesToEvenAndSaturates) {
  for (int64_t count = 1; count < 140; count += 3) {
    const Guarded<float> x(count, -700, 700, 0.125);
    const Guarded<int8_t> q(count);
    const Guarded<float> back(count);
    k.quantize(x.data(), 0.25F, 3, Element::kInt8, q.bytes(), count);
    k.dequantize(q.bytes(), Element::kInt8, 0.25F, 3, back.data(), count);
    for (int64_t i = 0; i < count; ++i) {
      const float expected = std::clamp(std::nearbyint(x[i] * 4) + 3, -128.0F, 127.0F);
      ASSERT_EQ(q[i], expected);
      ASSERT_EQ(back[i], (expected - 3) / 4);
    }
  }
}

TEST_P(Elementwise, EpilogueFollowsItsFormulaAndWritesNothingElse) {
  constexpr int64_t kRows = 5;
  for (int64_t columns = 1; columns < 140; ++columns) {
    const int64_t lanes = round_up(columns, k.lanes);
    const Guarded<int32_t> accumulators(kRows * lanes, -900, 900);
    const Guarded<float> scales(lanes, 1, 4, 0.125);
    const Guarded<float> highs(lanes, 244, 244);
    const Guarded<uint8_t> residual(kRows * columns, 0, 255);
    const Guarded<uint8_t> output(kRows * (columns + 1) - 1);
    k.epilogue({accumulators.bytes(),
                lanes * 4,
                kRows,
                columns,
                scales.data(),
                nullptr,
                residual.bytes(),
                columns,
                Element::kUInt8,
                0.5F,
                100,
                {},
                nullptr,
                -5,
                244,
                highs.data(),
                11,
                output.bytes(),
                columns + 1,
                Element::kUInt8});
    for (int64_t r = 0; r < kRows; ++r) {
      for (int64_t c = 0; c < columns; ++c) {
        const double value = accumulators[r * lanes + c] * double{scales[c]} +
                             (residual[r * columns + c] - 100) * 0.5;
        ASSERT_EQ(output[r * (columns + 1) + c],
                  std::nearbyint(std::clamp(value, -5.0, 244.0)) + 11);
      }
      ASSERT_TRUE(r == 0 || output[r * (columns + 1) - 1] == 0);
    }
  }
}

TEST_P(Elementwise, RowReductionsAreTheSameEverywhere) {
  for (int64_t count = 1; count < 70; ++count) {
    const Guarded<float> x(count, -5000, 5000, 1e-3);
    const Guarded<float> y(count);
    const Guarded<float> same(count);
    k.softmax({x.data(), y.data(), count, 0.5F});
    portable.softmax({x.data(), same.data(), count, 0.5F});
    ASSERT_EQ(y.vector(), same.vector());
    ASSERT_NEAR(k.sum(y.data(), count), 1, 1e-6);

    const Extremes extremes = k.extremes(x.data(), count);
    ASSERT_TRUE(extremes.finite);
    ASSERT_EQ(extremes.low, std::ranges::min(x.span()));
    ASSERT_EQ(extremes.high, std::ranges::max(x.span()));
    x[count - 1] = count % 2 == 0 ? -kInfinity : std::nanf("");
    ASSERT_FALSE(k.extremes(x.data(), count).finite);
  }
}

TEST_P(Elementwise, StatisticsSeeEveryValue) {
  constexpr int64_t kRows = 11;
  for (int64_t columns = 1; columns < 40; columns += 3) {
    const Guarded<float> x(kRows * columns, -900, 900);
    const Guarded<float> lows(columns);
    const Guarded<float> highs(columns);
    k.column_extremes(x.data(), kRows, columns, lows.data(), highs.data());
    for (int64_t c = 0; c < columns; ++c) {
      std::vector<float> column = {0};
      for (int64_t r = 0; r < kRows; ++r) column.push_back(x[r * columns + c]);
      ASSERT_EQ(lows[c], std::ranges::min(column));
      ASSERT_EQ(highs[c], std::ranges::max(column));
    }
    ASSERT_EQ(k.find_outside(x.data(), kRows * columns, -900, 900), kRows * columns);
    x[7 * columns] = columns % 2 == 0 ? -901 : 901;
    ASSERT_EQ(k.find_outside(x.data(), kRows * columns, -900, 900), 7 * columns);
  }
}

TEST_P(Elementwise, PoolsCoverEveryChannel) {
  for (int64_t channels = 1; channels < 140; channels += 3) {
    const Guarded<uint8_t> x(6 * channels, 0, 255);
    const Guarded<uint8_t> maxima(channels);
    const Guarded<int32_t> total(channels);
    k.pool_max(
        {Element::kUInt8, x.bytes(), 2, 3 * channels, 3, channels, channels, maxima.bytes()});
    k.pool_sum({Element::kUInt8, x.bytes(), 2, 3 * channels, 3, channels, channels, total.bytes()});
    for (int64_t c = 0; c < channels; ++c) {
      std::vector<int> values;
      for (int64_t i = c; i < 6 * channels; i += channels) values.push_back(x[i]);
      ASSERT_EQ(maxima[c], std::ranges::max(values));
      ASSERT_EQ(total[c], std::accumulate(values.begin(), values.end(), 0));
    }
  }
}

TEST_P(Elementwise, MaximaOfSeveralWindowsFollowEachOther) {
  constexpr int64_t kWindows = 6;
  for (const int64_t channels : {3, 24, 70}) {
    const Guarded<uint8_t> x(2 * kWindows * channels, 0, 255);
    const Guarded<uint8_t> maxima(kWindows * channels);
    k.pool_max({Element::kUInt8, x.bytes(), 1, 0, 2, channels, channels, maxima.bytes(), kWindows,
                2 * channels});
    for (int64_t i = 0; i < kWindows * channels; ++i) {
      const int64_t at = i + i / channels * channels;
      ASSERT_EQ(maxima[i], std::max(x[at], x[at + channels]));
    }
  }
}

template <class T>
void check_transpose(const Kernels& k, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  const Guarded<T> from(rows * columns, 0, 255);
  const Guarded<T> to(rows * columns);
  k.transpose({kSize, from.bytes(), columns * kSize, to.bytes(), rows * kSize, rows, columns});
  for (int64_t i = 0; i < rows * columns; ++i)
    ASSERT_EQ(to[i % columns * rows + i / columns], from[i]);
}

TEST_P(Elementwise, TransposeCoversEveryEdge) {
  for (const int64_t rows : {1, 3, 4, 16, 21, 70}) {
    for (const int64_t columns : {1, 5, 16, 33, 131}) {
      check_transpose<uint8_t>(k, rows, columns);
      check_transpose<int16_t>(k, rows, columns);
      check_transpose<int32_t>(k, rows, columns);
    }
  }
}

TEST_P(Elementwise, WidensEveryByte) {
  for (int64_t count = 1; count < 80; ++count) {
    const Guarded<uint8_t> bytes(count, 0, 255);
    const Guarded<int16_t> wide(count);
    k.widen(bytes.bytes(), wide.bytes(), count);
    ASSERT_TRUE(std::ranges::equal(bytes.span(), wide.span()));
  }
}

TEST_P(Elementwise, ShufflesBytesFromTwoPieces) {
  constexpr int64_t kRows = 6;
  std::vector<ShufflePiece> pieces = {{0, 0}, {4, 0}};
  for (int i = 0; i < 16; ++i) {
    pieces[0].sources[i] = i % 2 == 0 ? 15 - i : 128;
    pieces[1].sources[i] = i % 2 == 0 ? 128 : i;
  }
  const Guarded<uint8_t> from(kRows * 20, 0, 255);
  const Guarded<uint8_t> to(kRows * 16);
  k.shuffle_bytes({pieces.data(), 2, kRows, from.bytes(), 20, to.bytes(), 16});
  for (int64_t i = 0; i < kRows * 16; ++i)
    ASSERT_EQ(to[i], from[i / 16 * 20 + (i % 2 == 0 ? 15 - i % 16 : 4 + i % 16)]);
}

OCTAVO_TEST_EVERY_TABLE(Elementwise);

}  // namespace
}  // namespace octavo::kernels
