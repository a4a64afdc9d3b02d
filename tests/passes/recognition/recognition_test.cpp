// Recognising operators that exporters spell out.
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "support/sketch.h"

namespace octavo::ops {
namespace {

class Recognize : public ::testing::Test {
 public:
  ValueId add(ValueId a, ValueId b) { return s(Add{}, {a, b}); }
  ValueId sub(ValueId a, ValueId b) { return s(Sub{}, {a, b}); }
  ValueId mul(ValueId a, ValueId b) { return s(Mul{}, {a, b}); }
  ValueId div(ValueId a, ValueId b) { return s(Div{}, {a, b}); }
  ValueId c(float value) { return s.scalar(value); }
  ValueId relu6(ValueId a) { return s(Clip{}, {a, c(0), c(6)}); }
  ValueId mean(ValueId a, const Ints& axes = {-1}) { return s(ReduceMean{}, {a, s.ints(axes)}); }
  std::string after(ValueId y) { return s.after({y}); }

  testing::Sketch s;
  const ValueId x = s.input({Dim::symbol("batch"), 3, 8});
};

TEST_F(Recognize, ExactGelu) {
  const ValueId gate = add(s(Erf{}, {div(x, c(1.4142135F))}), c(1));
  EXPECT_EQ(after(mul(mul(x, gate), c(0.5F))), "Gelu");
  EXPECT_EQ(after(mul(mul(c(0.5F), x), gate)), "Gelu");
  EXPECT_EQ(after(mul(x, add(c(0.5F), mul(c(0.5F), s(Erf{}, {mul(x, c(0.70710678F))}))))), "Gelu");
  EXPECT_EQ(after(mul(mul(c(0.5F), x), sub(c(1), s(Erf{}, {mul(s(Neg{}, {x}), c(0.70710678F))})))),
            "Gelu");
  EXPECT_EQ(after(mul(x, add(s(Erf{}, {div(x, c(1.4F))}), c(1)))), "Div Erf Add Mul");
  EXPECT_EQ(after(mul(x, add(s(Erf{}, {div(x, c(1.4142135F))}), c(2)))), "Div Erf Add Mul");
}

TEST_F(Recognize, TanhGelu) {
  const auto gelu = [&](ValueId inner) {
    const ValueId gate = add(c(1), s(Tanh{}, {inner}));
    return mul(mul(x, c(0.5F)), gate);
  };
  EXPECT_EQ(after(gelu(mul(c(0.7978846F), add(x, mul(c(0.044715F), s(Pow{}, {x, c(3)})))))),
            "Gelu");
  EXPECT_EQ(after(gelu(mul(mul(x, c(0.7978846F)), add(c(1), mul(mul(c(0.044715F), x), x))))),
            "Gelu");
  EXPECT_EQ(after(gelu(mul(x, c(0.7978846F)))), "Mul Tanh Add Mul Mul");
}

TEST_F(Recognize, SwishAndMish) {
  EXPECT_EQ(after(mul(s(Sigmoid{}, {x}), x)), "Swish");
  EXPECT_EQ(after(mul(x, s(Sigmoid{}, {mul(x, c(1.702F))}))), "Swish");
  EXPECT_EQ(after(mul(x, s(Tanh{}, {s(Softplus{}, {x})}))), "Mish");
  EXPECT_EQ(after(mul(x, s(Sigmoid{}, {add(x, c(1))}))), "Add Sigmoid Mul");
  const ValueId shared = s(Sigmoid{}, {x});
  EXPECT_EQ(s.after({mul(x, shared), shared}), "Sigmoid Mul");
}

TEST_F(Recognize, HardSwishAndHardSigmoid) {
  const ValueId ramp = relu6(add(x, c(3)));
  EXPECT_EQ(after(div(ramp, c(6))), "HardSigmoid");
  EXPECT_EQ(after(s(Clip{}, {add(mul(x, c(0.2F)), c(0.5F)), c(0), c(1)})), "HardSigmoid");
  EXPECT_EQ(after(div(mul(x, ramp), c(6))), "HardSwish");
  EXPECT_EQ(after(mul(mul(ramp, c(1.0F / 6)), x)), "HardSwish");
  EXPECT_EQ(after(mul(x, s(HardSigmoid{1.0F / 6}, {x}))), "HardSwish");
  EXPECT_EQ(after(mul(x, s(HardSigmoid{}, {x}))), "HardSigmoid Mul");
  EXPECT_EQ(after(div(relu6(x), c(6))), "Clip Div");
}

TEST_F(Recognize, LeakyAndParametricRelu) {
  const ValueId slope = s.random({8});
  const ValueId relu = s(Relu{}, {x});
  EXPECT_EQ(after(s(Max{}, {mul(c(0.1F), x), x})), "LeakyRelu");
  EXPECT_EQ(after(s(Where{}, {s(Greater{}, {x, c(0)}), x, mul(x, c(0.1F))})), "LeakyRelu");
  EXPECT_EQ(after(add(relu, mul(mul(slope, sub(x, s(Abs{}, {x}))), c(0.5F)))), "PRelu");
  EXPECT_EQ(after(sub(relu, mul(slope, s(Relu{}, {s(Neg{}, {x})})))), "PRelu");
  EXPECT_EQ(after(add(mul(slope, s(Min{}, {c(0), x})), s(Max{}, {c(0), x}))), "PRelu");
  EXPECT_EQ(after(s(Max{}, {mul(x, c(2)), x})), "Mul Max");
  EXPECT_EQ(after(add(relu, mul(x, slope))), "Relu Mul Add");
}

TEST_F(Recognize, LayerNormalization) {
  const auto spelled = [&](const Ints& axes) {
    const ValueId centred = sub(x, mean(x, axes));
    return div(centred, s(Sqrt{}, {add(mean(s(Pow{}, {centred, c(2)}), axes), c(1e-3F))}));
  };
  EXPECT_EQ(after(add(mul(spelled({2}), s.random({8})), s.random({8}))), "LayerNormalization");
  EXPECT_EQ(after(spelled({1, 2})), "LayerNormalization");
  EXPECT_EQ(after(spelled({1})), "ReduceMean Sub Pow ReduceMean Add Sqrt Div");
}

TEST_F(Recognize, LayerNormalizationAsGainAndOffset) {
  const ValueId centred = sub(x, mean(x));
  const ValueId inverse =
      s(Reciprocal{}, {s(Sqrt{}, {add(mean(mul(centred, centred)), c(1e-3F))})});
  const ValueId gain = mul(inverse, s.random({8}));
  EXPECT_EQ(after(add(mul(x, gain), sub(s.random({8}), mul(mean(x), gain)))), "LayerNormalization");
  EXPECT_EQ(after(add(mul(x, gain), add(mul(s(Neg{}, {mean(x)}), gain), s.random({8})))),
            "LayerNormalization");
  EXPECT_NE(after(add(mul(x, gain), sub(s.random({8}), mul(mean(x, {1}), gain)))),
            "LayerNormalization");
}

TEST_F(Recognize, RmsNormalization) {
  const ValueId root = s(Sqrt{}, {add(mean(s(Pow{}, {x, c(2)})), c(1e-3F))});
  EXPECT_EQ(after(mul(s.random({8}), mul(x, div(c(1), root)))), "RMSNormalization");
  EXPECT_EQ(after(div(s(Abs{}, {x}), root)), "Pow ReduceMean Add Sqrt Abs Div");
}

TEST_F(Recognize, Softmax) {
  const auto normalized = [&](ValueId e) { return div(e, s(ReduceSum{}, {e, s.ints({1})})); };
  EXPECT_EQ(after(normalized(s(Exp{}, {x}))), "Softmax");
  EXPECT_EQ(after(normalized(s(Exp{}, {sub(x, s(ReduceMax{}, {x, s.ints({1})}))}))), "Softmax");
  EXPECT_EQ(after(normalized(s(Exp{}, {sub(x, s(ReduceMax{}, {x, s.ints({2})}))}))),
            "ReduceMax Sub Softmax");
}

TEST(RecognizeChannelGather, ShuffleAndSplitBecomeAGatherEach) {
  testing::Sketch s;
  const ValueId x = s.input({Dim::symbol("batch"), 6, 2, 3});
  const ValueId shuffled =
      s.reshape(s.transpose(s.reshape(x, {0, 2, 3, 2, 3}), {0, 2, 1, 3, 4}), {0, 6, 2, 3});
  s.after({shuffled});
  EXPECT_NE(s.text().find("%0 = Gather(%x, [0,3,1,4,2,5]) {axis=1}"), std::string::npos)
      << s.text();
  EXPECT_EQ(s.after(s.graph.add_node(Split{1}, {shuffled}, 2).outputs), "Gather Gather");
}

TEST(RecognizeChannelGather, FollowsSymbolicExtents) {
  testing::Sketch s;
  const ValueId x = s.input({1, 4, Dim::symbol("height"), Dim::symbol("width")});
  const ValueId grouped = s(Reshape{}, {x, s(Concat{}, {s.ints({1, 2, 2}), s(ShapeOf{2}, {x})})});
  EXPECT_EQ(s.after({s(Reshape{}, {s.transpose(grouped, {0, 2, 1, 3, 4}), s(ShapeOf{}, {x})})}),
            "Gather");
}

TEST(RecognizeChannelGather, ConsecutiveChannelsBecomeASlice) {
  testing::Sketch s;
  const ValueId parts = s.transpose(s.reshape(s.input({2, 5, 6}), {2, 5, 3, 2}), {2, 0, 1, 3});
  EXPECT_EQ(s.after({s(Gather{}, {parts, s.index(1)})}), "Slice");
}

TEST(RecognizeChannelGather, LeavesWhatMixesOtherAxes) {
  testing::Sketch s;
  const ValueId x = s.input({1, 4, 2, 2});
  EXPECT_EQ(
      s.after({s.reshape(s.transpose(s.reshape(x, {2, 2, 2, 2}), {0, 2, 1, 3}), {1, 4, 2, 2})}),
      "Reshape Transpose Reshape");
}

}  // namespace
}  // namespace octavo::ops
