#include <gtest/gtest.h>

#include "kernels/guarded.h"
#include "kernels/headroom.h"
#include "kernels/pack.h"
#include "kernels/winograd_filters.h"

namespace octavo::kernels {
namespace {

using testing::Guarded;

class Products : public testing::KernelTest {
 protected:
  // Multiplies rows x [depth] by [columns] x [depth], in two runs where there is room, and compares
  // with plain loops. The floats are small whole numbers, so every order of summing is exact.
  template <class In, class Weight, class Sum>
  void check(Dot dot, int64_t rows, int64_t columns, const Guarded<In>& x,
             const Guarded<Weight>& w) {
    const int64_t depth = std::ssize(x.span()) / rows;
    const int64_t row_bytes = depth * int64_t{sizeof(In)};
    const PanelLayout layout(k, row_bytes / kLaneBytes, columns);
    const Guarded<std::byte> packed(layout.bytes());
    pack_panels(k, layout, {w.bytes(), kLaneBytes, row_bytes}, packed.bytes());
    std::vector<const std::byte*> pointers(rows);
    for (int64_t r = 0; r < rows; ++r) pointers[r] = x.bytes() + r * row_bytes;
    const int64_t half = layout.depth() / 2;
    std::vector<Run> runs = {{half * kLaneBytes, layout.depth() - half}};
    if (half > 0) runs.insert(runs.begin(), {0, half});

    const int64_t width = layout.padded_columns();
    const Guarded<Sum> initial(width, -1000, 1000);
    const Guarded<Sum> sums(rows * width);
    k.gemm({dot, pointers.data(), rows, runs.data(), std::ssize(runs), packed.bytes(), width,
            initial.bytes(), 0, sums.bytes(), width * kLaneBytes, packed.bytes(), layout.bytes()});
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) {
        Sum expected = initial[c];
        for (int64_t i = 0; i < depth; ++i)
          expected += Sum(x[r * depth + i]) * Sum(w[c * depth + i]);
        ASSERT_EQ(sums[r * width + c], expected) << rows << "x" << columns << "x" << depth;
      }
    }
  }

  // Takes any weights through the second pass and the offsets that the span needs, in two runs.
  // Returns how many terms the second pass had.
  int64_t check_span(int64_t span, int64_t rows, int64_t columns, const Guarded<uint8_t>& x,
                     const Guarded<int8_t>& w) {
    const int64_t depth = std::ssize(x.span()) / rows;
    const int64_t run = depth / 8;
    std::vector<int8_t> kept = w.vector();
    const BytePanel panel{kept.data(), 2 * run, columns, run};
    const Guarded<uint32_t> initial(columns);
    const Guarded<int32_t> packed(2 * lanes_with_offsets(run, span) * columns);
    const Excess excess = fit_panel(panel, span, packed.bytes(), initial.data());

    std::vector<const std::byte*> pointers(rows);
    for (int64_t r = 0; r < rows; ++r) pointers[r] = x.bytes() + r * depth;
    const std::vector<Run> runs = {{0, run}, {run * kLaneBytes, run}};
    const Guarded<int32_t> sums(round_up(rows, 4) * columns);
    const int64_t stride = columns * kLaneBytes;
    const bool second_pass = !excess.terms.empty();
    if (second_pass) {
      const Guarded<std::byte> transposed(depth * kSparseRows);
      k.to_columns({pointers.data(), rows, runs.data(), 2, transposed.bytes()});
      k.sparse({transposed.bytes(), rows, excess.terms.data(), excess.starts.data(), columns,
                initial.bytes(), sums.bytes(), stride});
    }
    k.gemm({Dot::kBytesHeadroom, pointers.data(), rows, runs.data(), 2, packed.bytes(), columns,
            second_pass ? sums.bytes() : initial.bytes(), second_pass ? stride : 0, sums.bytes(),
            stride, nullptr, 0, span});
    std::vector<int32_t> expected(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i) {
      for (int64_t d = 0; d < depth; ++d)
        expected[i] += x[i / columns * depth + d] * w[d / 4 * stride + i % columns * 4 + d % 4];
    }
    EXPECT_EQ(std::vector(sums.data(), sums.data() + rows * columns), expected)
        << span << ": " << rows << "x" << columns << "x" << depth;
    return std::ssize(excess.terms);
  }

  using Run = kernels::Run;
};

TEST_P(Products, SpansAreExactForAnyWeights) {
  for (int64_t span = 1; k.gains_from_headroom && span <= kLongestSpan; span *= 2) {
    for (int64_t columns = k.lanes; columns <= k.panel_columns; columns += k.lanes) {
      for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 30, 33, 47, 48, 65, 95, 96}) {
        const int64_t depth = 8 * (2 * ((rows - 1) % 9) + 3);
        const int most = static_cast<int>(std::min<int64_t>(kGroupMass / 2 / span, 64));
        const auto terms_beyond = [&](int least_input, int low, int high) {
          return check_span(span, rows, columns, {rows * depth, least_input, 255},
                            {columns * depth, low, high});
        };
        EXPECT_EQ(terms_beyond(0, -most, most), 0);
        EXPECT_EQ(terms_beyond(255, most, most), 0);
        EXPECT_EQ(terms_beyond(255, -most, -most), 0);
        EXPECT_EQ(terms_beyond(255, most + 1, most + 1) > 0, depth / 8 >= span);
        EXPECT_GT(terms_beyond(0, -128, 127), 0);
        EXPECT_GT(terms_beyond(255, -128, -128), 0);
      }
    }
  }
}

// One tile, with one vector of outputs, against the direct form.
void check_winograd(const Kernels& k, const Guarded<uint8_t>& x, const Guarded<int16_t>& filters) {
  const int64_t channels = std::ssize(x.span()) / 36;
  const int64_t lanes = channels / 2;
  const int64_t count = channels * k.lanes;
  const Guarded<int16_t> weights(36 * count);
  transform_filters(filters.data(), count, weights.data());
  std::vector<const std::byte*> pixels(36);
  for (int64_t i = 0; i < 36; ++i) pixels[i] = x.bytes() + i * channels;
  const int64_t stride = round_up(lanes, k.lanes) * kLaneBytes;
  const Guarded<std::byte> inputs(36 * stride);
  k.winograd_input({Dot::kWords, 4, channels, pixels.data(), inputs.bytes(), stride});
  const int64_t vector = k.lanes * kLaneBytes;
  const Guarded<std::byte> zeros(vector);
  const Guarded<std::byte> products(36 * vector);
  for (int64_t i = 0; i < 36; ++i) {
    const std::byte* row = inputs.bytes() + i * stride;
    const Run run{0, lanes};
    k.gemm({Dot::kWords, &row, 1, &run, 1, weights.bytes() + 2 * i * count, k.lanes, zeros.bytes(),
            0, products.bytes() + i * vector});
  }
  const Guarded<int32_t> initial(k.lanes, -99, 99);
  const Guarded<int32_t> sums(16 * k.lanes);
  k.winograd_output({Dot::kWords, 4, k.lanes, products.bytes(), vector, initial.bytes(),
                     sums.bytes(), 4 * vector, vector});
  for (int64_t i = 0; i < 16 * k.lanes; i += 3) {
    const int64_t pixel = i / k.lanes;
    int64_t expected = initial[i % k.lanes];
    for (int64_t tap = 0; tap < 9; ++tap) {
      for (int64_t c = 0; c < channels; ++c) {
        expected += x[((pixel / 4 + tap / 3) * 6 + pixel % 4 + tap % 3) * channels + c] *
                    filters[tap * count + (c / 2 * k.lanes + i % k.lanes) * 2 + c % 2];
      }
    }
    ASSERT_EQ(sums[i], expected) << channels;
  }
}

TEST_P(Products, IntegerWinogradIsExactUpToItsLimit) {
  for (const int64_t channels : {2, 16, 38, 114}) {
    const int64_t count = 9 * channels * k.lanes;
    ASSERT_LT(9 * channels * 255 * 128, kWinogradSumLimit);
    check_winograd(k, {36 * channels, 0, 255}, {count, -128, 127});
    check_winograd(k, {36 * channels, 0, 1, 255}, {count, -1, 1, 127});
    check_winograd(k, {36 * channels, 255, 255}, {count, -128, -128});
    check_winograd(k, {36 * channels, 255, 255}, {count, 127, 127});
  }
}

TEST_P(Products, GemmCoversEveryTileShape) {
  for (int64_t rows = 1; rows <= 19; ++rows) {
    for (int64_t columns = 1; columns <= k.panel_columns; columns += k.lanes - 1) {
      for (const int64_t depth : {4, 28}) {
        check<float, float, float>(Dot::kFloat, rows, columns, {rows * depth, -9, 9},
                                   {columns * depth, -9, 9});
        check<int16_t, int16_t, int32_t>(Dot::kWords, rows, columns, {rows * depth, -9000, 9000},
                                         {columns * depth, -6000, 6000});
        check<uint8_t, int8_t, int32_t>(Dot::kBytes, rows, columns, {rows * depth, 0, 255},
                                        {columns * depth, -128, 127});
        check<uint8_t, int8_t, int32_t>(Dot::kBytesHeadroom, rows, columns, {rows * depth, 0, 255},
                                        {columns * depth, -64, 64});
      }
    }
  }
}

TEST_P(Products, ExtremeBytesDoNotSaturate) {
  for (const int64_t depth : {4, 64, 4096}) {
    for (const int weight : {127, -128}) {
      check<uint8_t, int8_t, int32_t>(Dot::kBytes, 7, 3, {7 * depth, 255, 255},
                                      {3 * depth, weight, weight});
    }
    for (const int weight : {64, -64}) {
      check<uint8_t, int8_t, int32_t>(Dot::kBytesHeadroom, 7, 3, {7 * depth, 255, 255},
                                      {3 * depth, weight, weight});
    }
  }
}

template <class Weight>
void check_depthwise(const Kernels& k, int64_t channels, int64_t dilation, int64_t width) {
  constexpr int64_t kZero = 7;
  constexpr int64_t kTaps = kLaneBytes / sizeof(Weight);
  constexpr Dot kDot = kTaps == 4 ? Dot::kBytes : Dot::kWords;
  const int64_t step = 1 + width % 2;
  const int64_t lanes = round_up(channels, k.lanes);
  const Guarded<uint8_t> row(width * channels, 0, 255);
  const Guarded<int32_t> spread(width * lanes);
  k.spread({kDot, row.bytes(), channels, width, channels, -2, step, width, dilation, kZero,
            spread.bytes()});
  const Guarded<Weight> weights(lanes * kTaps, -128, 127);
  const Guarded<int32_t> initial(lanes, -99, 99);
  const Guarded<int32_t> sums(width * lanes);
  const std::byte* tap = spread.bytes();
  k.depthwise(
      {kDot, &tap, 1, lanes * 4, width, lanes, weights.bytes(), 0, initial.bytes(), sums.bytes()});
  for (int64_t i = 0; i < width * channels; ++i) {
    const int64_t c = i % channels;
    int64_t expected = initial[c];
    for (int64_t t = 0; t < kTaps; ++t) {
      const int64_t x = i / channels * step - 2 + t * dilation;
      expected += weights[c * kTaps + t] * (x >= 0 && x < width ? row[x * channels + c] : kZero);
    }
    ASSERT_EQ(sums[i / channels * lanes + c], expected) << channels << " " << width;
  }
}

TEST_P(Products, DepthwiseMatchesLoopsOverPaddedRows) {
  for (const int64_t channels : {1, 5, 16, 35, 48, 88}) {
    for (const int64_t dilation : {1, 3}) {
      for (int64_t width = 1; width < 20; width += 3) {
        check_depthwise<int8_t>(k, channels, dilation, width);
        check_depthwise<int16_t>(k, channels, dilation, width);
      }
    }
  }
}

// The floats are small whole numbers, so every order of summing is exact.
void check_float_depthwise(const Kernels& k, FloatDepthwiseArgs args) {
  const int64_t channels = args.channels;
  const int64_t lanes = round_up(channels, k.lanes);
  const Guarded<float> x(2 * args.width * channels, -9, 9);
  const Guarded<float> weights(2 * args.columns * lanes, -9, 9);
  const Guarded<float> initial(lanes, -99, 99);
  const Guarded<float> y(args.pixels * channels);
  args.row = args.upcoming = x.bytes();
  args.row_stride = args.upcoming_bytes = args.width * channels * kLaneBytes;
  args.weights = weights.bytes();
  args.weights_stride = lanes * kLaneBytes;
  args.initial = initial.bytes();
  args.output = y.bytes();
  args.output_stride = channels * kLaneBytes;
  args.bounds = {-120, 150};
  k.float_depthwise(args);
  for (int64_t i = 0; i < args.pixels * channels; ++i) {
    const int64_t c = i % channels;
    float expected = initial[c];
    for (int64_t tap = 0; tap < args.rows * args.columns; ++tap) {
      const int64_t at =
          args.first + i / channels * args.stride + tap % args.columns * args.dilation;
      if (at < 0 || at >= args.width) continue;
      expected +=
          weights[tap * lanes + c] * x[(tap / args.columns * args.width + at) * channels + c];
    }
    ASSERT_EQ(y[i], std::clamp(expected, -120.0F, 150.0F)) << channels << " " << args.width;
  }
}

TEST_P(Products, FloatDepthwiseLeavesOutThePadding) {
  for (const int64_t channels : {1, 16, 35}) {
    for (const int64_t columns : {1, 3, 4, 5}) {
      for (int64_t i = 0; i < 24; ++i) {
        check_float_depthwise(k, {.rows = i % 5 == 4 ? 0 : 2,
                                  .width = 1 + i,
                                  .first = -(i % 3),
                                  .stride = 1 + i % 2,
                                  .dilation = i % 7 == 6 ? 2 : 1,
                                  .columns = columns,
                                  .pixels = 1 + i / (1 + i % 2),
                                  .channels = channels});
      }
    }
  }
}

OCTAVO_TEST_EVERY_TABLE(Products);

TEST(Headroom, HoldsExactlyWhereSixteenBitsCannotOverflow) {
  for (int a = -128; a <= 127; ++a) {
    for (int b = -128; b <= 127; ++b) {
      const bool fits =
          255 * std::max({a, b, a + b}) <= 32767 && 255 * std::min({a, b, a + b}) >= -32768;
      ASSERT_EQ(has_headroom(a, b), fits) << a << " " << b;
    }
  }
  EXPECT_TRUE(has_headroom(std::vector<int8_t>{-100, 127, 127, 1}));
  EXPECT_FALSE(has_headroom(std::vector<int8_t>{0, 0, 127, 2}));
}

}  // namespace
}  // namespace octavo::kernels
