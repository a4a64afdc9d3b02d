// Folding scales, shifts, padding and channel orders into layers.
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "support/sketch.h"

namespace octavo::ops {
namespace {

using testing::Sketch;

ValueId batch_norm(Sketch& s, ValueId x, double least_scale = -1) {
  const Shape channels = {s.graph.type(x).dim(1).value()};
  return s(BatchNormalization{}, {x, s.random(channels, least_scale), s.random(channels),
                                  s.random(channels), s.random(channels, 0.5, 2)});
}

TEST(FoldAffine, FoldsARunIntoAConvAndKeepsTheNames) {
  Sketch s;
  const ValueId conv =
      s.graph.add_node(Conv{}, {s.input({1, 3, 5, 5}), s.random({4, 3, 3, 3})}, 1, "conv").output();
  const ValueId scaled =
      s(Div{}, {s(Sub{}, {batch_norm(s, conv), s.random({1, 4, 1, 1})}), s.scalar(3)});
  EXPECT_EQ(s.after({s.graph.add_node(Mul{}, {s.random({4, 1, 1}), scaled}, 1, "mul").output()}),
            "Conv");
  EXPECT_EQ(s.result().nodes()[0].name, "conv");
  EXPECT_EQ(s.result().nodes()[0].fused, Strings{"mul"});
}

TEST(FoldAffine, KeepsAConvWhoseOutputIsShared) {
  Sketch s;
  const ValueId conv = s.conv(s.input({1, 3, 5, 5}), 4);
  EXPECT_EQ(s.after({conv, batch_norm(s, conv)}), "Conv Mul Add");
}

TEST(FoldAffine, PassesAReshapeOnlyIfItKeepsTheChannels) {
  for (const int64_t channels : {4, 2}) {
    Sketch s;
    const ValueId product = s(MatMul{}, {s.input({2, 3, 5}), s.random({5, 4})});
    const ValueId y = s.reshape(batch_norm(s, s.reshape(product, {-1, channels})), {2, 3, 4});
    EXPECT_EQ(s.after({y}), channels == 4 ? "MatMul Add" : "MatMul Reshape Mul Add Reshape");
  }
}

TEST(FoldAffine, KeepsAScaleAlongAnotherAxis) {
  Sketch s;
  EXPECT_EQ(s.after({s(Mul{}, {s.conv(s.input({1, 3, 4, 4}), 4), s.random({4})})}), "Conv Mul");
}

TEST(FoldAffine, FoldsIntoTransposedConvolutions) {
  for (const int64_t group : {1, 2, 4}) {
    Sketch s;
    const ValueId y =
        s(ConvTranspose{.group = group}, {s.input({1, 4, 3, 3}), s.random({4, 3, 2, 2})});
    EXPECT_EQ(s.after({batch_norm(s, y)}), "ConvTranspose") << group;
  }
}

TEST(FoldAffine, FoldsIntoADenseLayer) {
  Sketch s;
  const ValueId y = s(Add{}, {s(MatMul{}, {s.input({2, 5}), s.random({5, 4})}), s.random({4})});
  EXPECT_EQ(s.after({batch_norm(s, y)}), "MatMul Add");
}

TEST(FoldAffine, ScalesQuantizedWeightsOnlyThroughPositiveScales) {
  Sketch s;
  const ValueId conv = s(Conv{}, {s.input({1, 3, 4, 4}), s.quantized({8, 3, 1, 1}, 0)});
  EXPECT_EQ(s.after({batch_norm(s, conv, 0.1)}), "DequantizeLinear Conv");
  EXPECT_EQ(s.after({s(Mul{}, {conv, s.scalar(-2)})}), "DequantizeLinear Conv Mul");
  EXPECT_EQ(s.after({s(Add{}, {conv, s.quantized({8, 1, 1}, 0)})}),
            "DequantizeLinear DequantizeLinear Conv");
}

TEST(FoldAffine, LetsTransposesPassABatchNorm) {
  Sketch s;
  const ValueId y = batch_norm(s, s.transpose(s.input({2, 3, 4}), {0, 2, 1}));
  EXPECT_EQ(s.after({s.transpose(y, {0, 2, 1})}), "Mul Add");
}

TEST(FoldAffine, MergesRunsButNotMasks) {
  Sketch s;
  const ValueId x = s.input({2, 4});
  EXPECT_EQ(s.after({batch_norm(s, s(Sub{}, {s(Mul{}, {x, s.scalar(2)}), s.random({4})}))}),
            "Mul Add");
  EXPECT_EQ(s.after({s(Mul{}, {s(Mul{}, {x, s.scalar(1e-30F)}), s.scalar(1e30F)})}), "Mul Mul");
}

TEST(FoldIntoConv, FoldsAShiftOnlyWhereThereIsNoPadding) {
  Sketch s;
  const ValueId x =
      s(Div{}, {s(Sub{}, {s.input({1, 4, 5, 5}), s.random({4, 1, 1})}), s.random({4, 1, 1}, 1, 2)});
  const ValueId weights = s.random({6, 2, 3, 3});
  EXPECT_EQ(s.after({s(Conv{.group = 2}, {x, weights})}), "Conv");
  EXPECT_EQ(s.after({s(Conv{{.pads = {0, 0, 1, 0}}, 2}, {x, weights})}), "Sub Conv");
  EXPECT_EQ(s.after({s(Conv{{.auto_pad = "SAME_UPPER"}, 2}, {x, weights})}), "Sub Conv");
}

TEST(FoldIntoConv, FoldsAChannelOrder) {
  Sketch s;
  const ValueId x = s.input({1, 3, 4, 4});
  EXPECT_EQ(s.after({s.conv(s(Gather{1}, {x, s.ints({1, 2, 0})}), 2)}), "Conv");
  EXPECT_EQ(s.after({s.conv(s(Gather{1}, {x, s.ints({1, 1, 0})}), 2)}), "Gather Conv");
  EXPECT_EQ(s.after({s.conv(s(Gather{2}, {x, s.ints({1, 2, 0, 3})}), 2)}), "Gather Conv");
}

TEST(FoldIntoConv, SeesThroughTheTransposeOfAChannelsLastInput) {
  Sketch s;
  ValueId x = s(Slice{}, {s.input({1, 4, 5, 3}), s.ints({-1}), s.ints({INT64_MIN}), s.ints({3}),
                          s.ints({-1})});
  x = s(Pad{}, {s(Mul{}, {x, s.random({3})}), s.ints({0, 1, 2, 0, 0, 0, 1, 0})});
  EXPECT_EQ(s.after({s.conv(s.transpose(x, {0, 3, 1, 2}), 2)}), "Transpose Conv");
}

TEST(FoldPadding, FoldsOnlyZerosOnSpatialAxes) {
  Sketch s;
  const ValueId x = s.input({1, 2, 4, 4});
  const ValueId pads = s.ints({0, 0, 1, 0, 0, 0, 2, 1});
  EXPECT_EQ(s.after({s.conv(s(Pad{}, {x, pads}), 2)}), "Conv");
  EXPECT_EQ(s.after({s.conv(s(Pad{}, {x, s.ints({1, 2}), {}, s.ints({-1})}), 2)}), "Conv");
  EXPECT_EQ(s.after({s.conv(s(Pad{}, {x, pads, s.scalar(1)}), 2)}), "Pad Conv");
  EXPECT_EQ(s.after({s.conv(s(Pad{"reflect"}, {x, pads}), 2)}), "Pad Conv");
  EXPECT_EQ(s.after({s.conv(s(Pad{}, {x, s.ints({0, 1, 0, 0, 0, 0, 0, 0})}), 2)}), "Pad Conv");
}

TEST(FoldPadding, FoldsIntoPoolsWhereZerosCount) {
  Sketch s;
  const ValueId x = s.input({1, 2, 4, 4});
  const ValueId pads = s.ints({0, 0, 1, 1, 0, 0, 1, 1});
  const Window window{.kernel_shape = {3, 3}};
  EXPECT_EQ(s.after({s(AveragePool{window}, {s(Pad{}, {x, pads})})}), "AveragePool");
  EXPECT_EQ(s.after({s(MaxPool{window}, {s(Pad{}, {s(Relu{}, {x}), pads})})}), "Relu MaxPool");
  EXPECT_EQ(s.after({s(MaxPool{window}, {s(Pad{}, {x, pads})})}), "Pad MaxPool");
}

TEST(FoldPadding, SeesThroughRequantizationWithTheSameParameters) {
  Sketch s;
  const ValueId zero = s.graph.add_constant(Tensor::scalar<int8_t>(-2));
  const ValueId x =
      s(DequantizeLinear{}, {s.input({1, 2, 4, 4}, DType::kInt8), s.scalar(0.1F), zero});
  const auto padded = [&](float scale) {
    const ValueId q = s(QuantizeLinear{},
                        {s(Pad{}, {x, s.ints({0, 0, 0, 0, 0, 0, 1, 1})}), s.scalar(scale), zero});
    return s.conv(s(DequantizeLinear{}, {q, s.scalar(scale), zero}), 2);
  };
  EXPECT_EQ(s.after({padded(0.1F)}), "DequantizeLinear Conv");
  EXPECT_EQ(s.after({padded(0.3F)}), "DequantizeLinear Pad QuantizeLinear DequantizeLinear Conv");
}

}  // namespace
}  // namespace octavo::ops
