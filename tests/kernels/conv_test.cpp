// The microkernels of Winograd and depthwise convolution, against plain loops.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "kernels/guarded.h"

namespace octavo::kernels {
namespace {

using testing::Guarded;
using Convolution = testing::KernelTest;

// One tile, with one vector of outputs, against the direct form.
void check_winograd(const Kernels& k, const Guarded<uint8_t>& x, const Guarded<int8_t>& filters) {
  const int64_t channels = std::ssize(x.span()) / 36;
  const int64_t lanes = channels / 2;
  const int64_t count = channels * k.lanes;
  const Guarded<int16_t> weights(36 * count);
  for (int64_t row = 0; row < 6; ++row) {
    k.winograd_filters({Dot::kInt16, 4, row, filters.bytes(), count,
                        weights.bytes() + row * 12 * count, 2 * count, 2 * count});
  }
  std::vector<const std::byte*> pixels(36);
  for (int64_t i = 0; i < 36; ++i) pixels[i] = x.bytes() + i * channels;
  const int64_t stride = round_up(lanes, k.lanes) * kLaneBytes;
  const Guarded<std::byte> inputs(36 * stride);
  k.winograd_input({Dot::kInt16, 4, channels, pixels.data(), inputs.bytes(), stride});
  const int64_t vector = k.lanes * kLaneBytes;
  const Guarded<std::byte> zeros(vector);
  const Guarded<std::byte> products(36 * vector);
  for (int64_t i = 0; i < 36; ++i) {
    const std::byte* row = inputs.bytes() + i * stride;
    const KSegment segment{0, lanes};
    k.broadcast_gemm({{&row, 1, &segment, 1, weights.bytes() + 2 * i * count, k.lanes,
                       zeros.bytes(), 0, products.bytes() + i * vector},
                      Dot::kInt16});
  }
  const Guarded<int32_t> bias(k.lanes, -99, 99);
  const Guarded<int32_t> accumulators(16 * k.lanes);
  k.winograd_output({Dot::kInt16, 4, k.lanes, products.bytes(), vector, bias.bytes(),
                     accumulators.bytes(), 4 * vector, vector});
  for (int64_t i = 0; i < 16 * k.lanes; i += 3) {
    const int64_t pixel = i / k.lanes;
    int64_t expected = bias[i % k.lanes];
    for (int64_t tap = 0; tap < 9; ++tap) {
      for (int64_t c = 0; c < channels; ++c) {
        expected += x[((pixel / 4 + tap / 3) * 6 + pixel % 4 + tap % 3) * channels + c] *
                    filters[tap * count + (c / 2 * k.lanes + i % k.lanes) * 2 + c % 2];
      }
    }
    ASSERT_EQ(accumulators[i], expected) << channels;
  }
}

TEST_P(Convolution, IntegerWinogradIsExactUpToItsLimit) {
  for (const int64_t channels : {2, 16, 38, 114}) {
    const int64_t count = 9 * channels * k.lanes;
    ASSERT_LT(9 * channels * 255 * 128, kWinogradSumLimit);
    check_winograd(k, {36 * channels, 0, 255}, {count, -128, 127});
    check_winograd(k, {36 * channels, 0, 1, 255}, {count, -1, 1, 127});
    check_winograd(k, {36 * channels, 255, 255}, {count, -128, -128});
    check_winograd(k, {36 * channels, 255, 255}, {count, 127, 127});
  }
}

// Two taps of the microkernel, one position apart, each of which covers a lane of interleaved rows.
template <class Weight>
void check_depthwise(const Kernels& k, int64_t channels, int64_t shift, int64_t width) {
  constexpr int64_t kZero = 7;
  constexpr int64_t kTaps = kLaneBytes / sizeof(Weight);
  constexpr Dot kDot = kTaps == 4 ? Dot::kInt8 : Dot::kInt16;
  const int64_t stride = 1 + width % 2;
  const int64_t lanes = round_up(channels, k.lanes);
  const int64_t vector = k.lanes * kLaneBytes;
  const int64_t plane = (round_up(width, kDepthwiseTile) + 1) * vector;
  const Guarded<uint8_t> image(kTaps * width * channels, 0, 255);
  const Guarded<uint8_t> padding(channels, kZero, kZero);
  const Guarded<std::byte> interleaved(lanes / k.lanes * plane);
  InterleaveTapsArgs taps{.dot = kDot,
                          .widths = {0, width, width, width},
                          .pixel_stride = channels,
                          .channels = channels,
                          .first = -2,
                          .stride = stride,
                          .shift = shift,
                          .positions = width + 1,
                          .padding = padding.bytes(),
                          .output = interleaved.bytes(),
                          .plane_stride = plane};
  for (int64_t t = 0; t < kTaps; ++t) taps.rows[t] = image.bytes() + t * width * channels;
  k.interleave_taps(taps);

  const Guarded<Weight> weights(2 * lanes * kTaps, -128, 127);
  const Guarded<int32_t> bias(lanes, -99, 99);
  const Guarded<int32_t> accumulators(round_up(width, kDepthwiseTile) * lanes);
  const std::array<int64_t, 2> offsets = {0, vector};
  k.depthwise({kDot, interleaved.bytes(), plane, offsets.data(), 2, weights.bytes(), bias.bytes(),
               width, channels, accumulators.bytes(), lanes * kLaneBytes});
  for (int64_t i = 0; i < width * channels; ++i) {
    const int64_t c = i % channels;
    int64_t expected = bias[c];
    for (int64_t tap = 0; tap < 2 * kTaps; ++tap) {
      const int64_t t = tap % kTaps;
      const int64_t x = (i / channels + tap / kTaps) * stride - 2 + t * shift;
      const int64_t lane = (c / k.lanes * 2 + tap / kTaps) * k.lanes + c % k.lanes;
      const bool inside = t > 0 && x >= 0 && x < width;
      expected +=
          weights[lane * kTaps + t] * (inside ? image[(t * width + x) * channels + c] : kZero);
    }
    ASSERT_EQ(accumulators[i / channels * lanes + c], expected) << channels << " " << width;
  }
}

TEST_P(Convolution, DepthwiseMatchesLoopsOverPaddedRows) {
  for (const int64_t channels : {1, 5, 16, 35, 48, 88}) {
    for (const int64_t shift : {0, 3}) {
      for (int64_t width = 1; width < 20; width += 3) {
        if (k.has_int8_dot) check_depthwise<int8_t>(k, channels, shift, width);
        check_depthwise<int16_t>(k, channels, shift, width);
      }
    }
  }
}

void check_indirect_depthwise(const Kernels& k, int64_t channels, int64_t pixels, int64_t pairs) {
  constexpr int64_t kAdvance = 3;
  const int64_t group = k.lanes * kLaneBytes;
  const int64_t count = (pixels - 1) * kAdvance + 2 * pairs;
  const Guarded<uint8_t> image(count * channels, 0, 255);
  const Guarded<const std::byte*> taps(count);
  for (int64_t i = 0; i < count; ++i) taps[i] = image.bytes() + i * channels;
  const int64_t group_bytes = (pairs + 1) * group * kLaneBytes;
  const Guarded<int8_t> weights(ceil_div(channels, group) * group_bytes, -8, 8);
  const Guarded<int32_t> bias(channels, -99, 99);
  const Guarded<int32_t> accumulators(pixels * channels);
  k.indirect_depthwise({taps.data(), kAdvance, pairs, pixels, channels, weights.bytes(),
                        bias.bytes(), accumulators.bytes(), channels * kAccumulatorBytes});
  for (int64_t i = 0; i < pixels * channels; ++i) {
    const int64_t c = i % channels;
    const bool is_last = c >= channels - group;
    const int8_t* own = &weights[(is_last ? (channels - 1) / group : c / group) * group_bytes];
    int64_t expected = bias[c];
    for (const int digit : {0, 1}) {
      const int8_t* slot =
          own + 2 * digit_slot(is_last ? c - (channels - group) : c % group, digit, k.lanes);
      int64_t sum = static_cast<uint8_t>(slot[0]) + 256 * slot[1];
      for (int64_t t = 0; t < 2 * pairs; ++t) {
        sum += slot[(1 + t / 2) * group * kLaneBytes + t % 2] *
               image[(i / channels * kAdvance + t) * channels + c];
      }
      expected += digit == 0 ? sum : sum * kDigitBase;
    }
    ASSERT_EQ(accumulators[i], expected) << channels << " " << pixels << " " << pairs;
  }
}

TEST_P(Convolution, IndirectDepthwiseMatchesLoops) {
  for (const int64_t channels : {64, 65, 88, 160}) {
    for (int64_t pixels = 1; k.indirect_depthwise != nullptr && pixels < 5; ++pixels) {
      for (const int64_t pairs : {1, 2, 5}) check_indirect_depthwise(k, channels, pixels, pairs);
    }
  }
}

// The floats are small whole numbers, so every order of summing is exact.
void check_float_depthwise(const Kernels& k, FloatDepthwiseArgs args) {
  const int64_t channels = args.channels;
  const int64_t lanes = round_up(channels, k.lanes);
  const Guarded<float> x(2 * args.width * channels, -9, 9);
  const Guarded<float> weights(2 * args.columns * lanes, -9, 9);
  const Guarded<float> bias(lanes, -99, 99);
  const Guarded<float> y(args.pixels * channels);
  args.row = args.prefetch = x.bytes();
  args.row_stride = args.prefetch_bytes = args.width * channels * kLaneBytes;
  args.weights = weights.bytes();
  args.weights_stride = lanes * kLaneBytes;
  args.bias = bias.bytes();
  args.output = y.bytes();
  args.output_stride = channels * kLaneBytes;
  args.bounds = {-120, 150};
  k.float_depthwise(args);
  for (int64_t i = 0; i < args.pixels * channels; ++i) {
    const int64_t c = i % channels;
    float expected = bias[c];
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

TEST_P(Convolution, FloatDepthwiseLeavesOutThePadding) {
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

OCTAVO_TEST_EVERY_TABLE(Convolution);

}  // namespace
}  // namespace octavo::kernels
