#include "ops/elementwise/activation.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "support/sketch.h"

namespace octavo {
namespace {

struct Case {
  float clip_at = 6;
  std::vector<uint8_t> zero_points = {0, 0, 0};
  int64_t group = 3;
};

// Conv, Clip, rounding by channel, and a Conv with `group` groups.
std::string optimized(const Case& one) {
  testing::Sketch s;
  const ValueId scales =
      s.graph.add_constant(Tensor::of<float>({3}, {1.0F / 256, 1.0F / 64, 1.0F / 128}));
  const ValueId zeros = s.graph.add_constant(Tensor::of({3}, one.zero_points));
  ValueId x =
      s(ops::Clip{}, {s.conv(s.input({1, 2, 5, 5}), 3), s.scalar(0), s.scalar(one.clip_at)});
  x = s(ops::DequantizeLinear{}, {s(ops::QuantizeLinear{}, {x, scales, zeros}), scales, zeros});
  return s.after({s(ops::Conv{.group = one.group}, {x, s.quantized({6, 3 / one.group, 3, 3}, 0)})});
}

TEST(FoldChannelScales, MovesTheScalesIntoTheLayersOnEitherSide) {
  EXPECT_EQ(optimized({}), "DequantizeLinear Conv Relu QuantizeLinear DequantizeLinear Conv");
}

TEST(FoldChannelScales, KeepsAClipThatCutsBelowTheQuantizer) {
  EXPECT_TRUE(
      optimized({.clip_at = 1}).starts_with("Conv Clip DequantizeLinear Mul QuantizeLinear"));
}

TEST(FoldChannelScales, LeavesSeveralZeroPointsAndDenseConvolutionsAlone) {
  EXPECT_TRUE(optimized({.zero_points = {0, 1, 0}}).starts_with("Conv Clip QuantizeLinear"));
  EXPECT_TRUE(optimized({.group = 1}).starts_with("Conv Clip QuantizeLinear"));
}

}  // namespace
}  // namespace octavo
