// The fusions between layers: affine steps, normalizations, attention, and merged copies.
#include <algorithm>

#include "compile/engine.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"

namespace octavo::testing {
namespace {

// Bytes of every level, from a step of their own, which stand for other numbers than they came
// from.
ValueId real_bytes(Sketch& s, Dims dims, float scale = 0.02F, int zero_point = 120) {
  return dequantize(s, quantize(s, s.input(std::move(dims)), 4.0F / 128, 128), scale, zero_point);
}

TEST(Affine, NormalizesAGrowingConcatenationInPlace) {
  Sketch s;
  const ValueId inner = s(ops::Concat{-1}, {s.input({2, 700, 40}), real_bytes(s, {2, 700, 9})});
  const ValueId x = s(ops::Concat{2}, {inner, real_bytes(s, {2, 700, 32}, 0.03F, 7)});
  const ValueId scaled = s(ops::Mul{}, {x, s.random({81})});
  const ValueId y = s(ops::Relu{}, {s(ops::Add{}, {scaled, s.random({81})})});
  EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance, true), "pointwise pointwise affine");
  const ValueId equalized = s(ops::Mul{}, {y, s.random({81}, 0.5, 2)});
  EXPECT_EQ(run_everywhere(s, {quantize(s, equalized, 0.01F, 0)}, kOneLevel, true),
            "pointwise pointwise affine");
  // Negative factors do not pass through the ReLU.
  const ValueId flipped = s(ops::Mul{}, {y, s.random({81})});
  EXPECT_TRUE(run_everywhere(s, {quantize(s, flipped, 0.01F, 128)}, kOneLevel, true)
                  .ends_with("copy pointwise"));
}

TEST(Affine, ScalesEachImageByItsGateAndAddsAShortcut) {
  for (const Dims& gate : {Dims{3, 1, 1, 70}, Dims{1, 1, 1, 70}, Dims{1, 5, 1, 70}}) {
    Sketch s;
    const ValueId x = real_bytes(s, {3, 5, 6, 70});
    const ValueId gated = s(ops::Mul{}, {real_bytes(s, gate, 1.0F / 255, 0), x});
    const ValueId y = s(ops::Relu{}, {s(ops::Add{}, {gated, real_bytes(s, {3, 5, 6, 70})})});
    EXPECT_EQ(
        run_everywhere(s, {quantize(s, y, 0.015F, 3)}, kOneLevel, true),
        std::string("pointwise pointwise pointwise pointwise") + (gate[1] == 1 ? " affine" : ""));
  }
}

TEST(Affine, AddsAndMultipliesBytesOfAnyShape) {
  for (const Op& op : {Op(ops::Add{}), Op(ops::Mul{})}) {
    Sketch s;
    const ValueId y = s(op, {real_bytes(s, {7001, 3}), real_bytes(s, {7001, 3}, 0.013F, 140)});
    EXPECT_EQ(run_everywhere(s, {quantize(s, y, 0.03F, 128)}, kOneLevel, true),
              "pointwise pointwise affine");
  }
}

TEST(RowQuantizers, JoinLayerNormalization) {
  for (const int64_t length : {1, 40, 5000}) {
    Sketch s;
    const ValueId y = s(ops::LayerNormalization{},
                        {real_bytes(s, {70, length}), s.random({length}), s.random({length})});
    EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance, true), "pointwise normalize");
    EXPECT_EQ(run_everywhere(s, {quantize(s, y, 0.02F, 128)}, kOneLevel, true),
              "pointwise normalize");
  }
}

TEST(RowQuantizers, JoinSoftmax) {
  for (const int64_t length : {5, 197, 300}) {
    Sketch s;
    const ValueId y = s(ops::Softmax{}, {real_bytes(s, {70, length}, 0.5F)});
    EXPECT_EQ(run_everywhere(s, {quantize(s, y, 1.0F / 255, 0)}, kOneLevel, true),
              "pointwise softmax");
  }
}

TEST(Softmax, RunsAShortAxisAcrossTheLanes) {
  for (const auto& [dims, axis] : {std::pair(Dims{2, 16, 301}, 1), {Dims{2, 301, 5}, 2}}) {
    Sketch s;
    const ValueId y = s(ops::Softmax{axis}, {s.input(dims)});
    EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance, true), "softmax");
  }
}

TEST(RowQuantizers, JoinBatchNormalizationWithIntegerParameters) {
  Sketch s;
  const ValueId y =
      s(ops::BatchNormalization{}, {s.input({5, 20}), s.quantized({20}, 0), s.random({20}),
                                    s.random({20}), s.random({20}, 1, 2)});
  EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance), "affine");
}

// Cuts the queries, keys and values from one tensor, whose channels have the given offsets.
ValueId self_attention(Sketch& s, int64_t tokens, int64_t depth, double offsets) {
  const ValueId x = s.input({2, tokens, 3, 2 * depth + 24});
  const ValueId far = s(ops::Concat{0}, {s.random({depth}), s.random({depth}, -offsets, offsets),
                                         s.random({24}, 0, 0)});
  const ValueIds parts =
      s.graph.add_node(ops::Split{3}, {s(ops::Add{}, {x, far}), s.ints({depth, depth, 24})}, 3)
          .outputs;
  const ValueId scores =
      s(ops::MatMul{}, {s.transpose(parts[0], {0, 2, 1, 3}), s.transpose(parts[1], {0, 2, 3, 1})});
  const ValueId weights = s(ops::Softmax{}, {s(ops::Mul{}, {scores, s.scalar(-0.25F)})});
  return s(ops::MatMul{}, {weights, s.transpose(parts[2], {0, 2, 1, 3})});
}

TEST(Attention, RoundsToInt16OnlyBeforeAQuantizer) {
  for (const int64_t depth : {1, 16, 33}) {
    Sketch s;
    const ValueId y = self_attention(s, 70, depth, 0);
    EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance), "pointwise attention");
    EXPECT_EQ(run_everywhere(s, {quantize(s, y, 0.02F, 128)}, kOneLevel, true),
              "pointwise attention-words");
    const ValueId smoothed = s(ops::Mul{}, {y, s.random({24}, 0.5, 1)});
    EXPECT_EQ(run_everywhere(s, {quantize(s, smoothed, 0.02F, 128)}, kOneLevel, true),
              "pointwise attention-words affine");
  }
}

TEST(Attention, StaysWithinALevelWhenKeysHaveLargeOffsets) {
  Sketch s;
  const ValueId y = quantize(s, self_attention(s, 50, 16, 500), 0.02F, 128);
  EXPECT_EQ(run_everywhere(s, {y}, kOneLevel, true), "pointwise attention-words");
}

TEST(Attention, WritesBytesFromFloatsForFewTokens) {
  Sketch s;
  const ValueId y = quantize(s, self_attention(s, 9, 16, 0), 0.02F, 128);
  EXPECT_EQ(run_everywhere(s, {y}, kOneLevel), "pointwise attention");
}

TEST(Copies, TransposesMergeAcrossReshapes) {
  Sketch s;
  const ValueId map = s.transpose(s.input({1, 4, 6, 5}), {0, 3, 1, 2});
  const ValueId patches = s.transpose(s.reshape(map, {10, 2, 3, 2}), {0, 2, 1, 3});
  const ValueId tokens = s.transpose(s.reshape(patches, {1, 5, 6, 4}), {0, 3, 2, 1});
  EXPECT_EQ(run_everywhere(s, {tokens}, 0, true), "transpose");
  // These two shapes have no common factors.
  const ValueId across = s.transpose(s.reshape(map, {3, 40}), {1, 0});
  EXPECT_EQ(run_everywhere(s, {across}, 0, true), "transpose transpose");
}

TEST(Copies, PixelShuffleIsOneCopyInEitherLayout) {
  for (const char* mode : {"DCR", "CRD"}) {
    Sketch s;
    const ValueId x = s.transpose(s.input({2, 5, 7, 3}), {0, 3, 1, 2});
    const ValueId y = s(ops::Relu{}, {s(ops::DepthToSpace{3, mode}, {s.conv(x, 45)})});
    EXPECT_EQ(run_everywhere(s, {y}, kFloatTolerance), "gemm transpose");
    EXPECT_EQ(run_everywhere(s, {s.transpose(y, {0, 2, 3, 1})}, kFloatTolerance), "gemm transpose");
  }
}

TEST(Copies, TransposedConvolutionWithoutOverlapKeepsItsEpilogue) {
  Sketch s;
  const ValueId x = s.transpose(real_bytes(s, {2, 5, 7, 8}), {0, 3, 1, 2});
  const ValueId y =
      s(ops::ConvTranspose{{.strides = {2, 3}}}, {x, s.quantized({8, 6, 2, 3}, 1), s.random({6})});
  const std::string steps =
      run_everywhere(s, {quantize(s, s(ops::Relu{}, {y}), 0.02F, 0)}, kOneLevel, true);
  EXPECT_TRUE(steps.ends_with(" transpose")) << steps;
  EXPECT_EQ(std::ranges::count(steps, ' '), 2) << steps;
}

TEST(Copies, FloatChannelsAreGatheredByShuffles) {
  Sketch s;
  const ValueId y = s(ops::Gather{1}, {s.input({9, 11}), s.ints({10, 0, -3, 4, 4})});
  EXPECT_EQ(run_everywhere(s, {y}, 0, true), "shuffle");
}

}  // namespace
}  // namespace octavo::testing
