// Simplification and canonical forms.
#include "ir/print.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "support/sketch.h"

namespace octavo::ops {
namespace {

using testing::Sketch;

const Dim kBatch = Dim::symbol("batch");
const Dim kLength = Dim::symbol("length");

ValueId extent(Sketch& s, ValueId x, int64_t axis) {
  return s(Unsqueeze{}, {s(Gather{}, {s(ShapeOf{}, {x}), s.index(axis)}), s.ints({0})});
}

TEST(Simplify, FoldsConstantsAndDropsNoOps) {
  Sketch s;
  ValueId y = s(Cast{DType::kFloat32}, {s(Identity{}, {s.input({kBatch, 4})})});
  y = s(Add{}, {s.scalar(0), s(Mul{}, {y, s.scalar(1)})});
  y = s(Slice{}, {y, s.ints({0}), s.ints({INT64_MAX})});
  y = s(Expand{}, {s(Pad{}, {y, s.ints({0, 0, 0, 0})}), s.ints({1, 4})});
  y = s.reshape(s.reshape(s(Concat{}, {s.transpose(y, {0, 1})}), {0, 2, 2}), {0, 4});
  s.after({s(Mul{}, {s(Sqrt{}, {s.scalar(4)}), y})});
  EXPECT_EQ(s.text(),
            "input %x: float32[batch,4]\n%0 = Mul(%x, 2): float32[batch,4]\noutput out0 = %0\n");
}

TEST(Simplify, KeepsWhatOnlyLooksLikeANoOp) {
  Sketch s;
  const ValueId x = s.input({3});
  EXPECT_EQ(s.after({s(Mul{}, {x, s.graph.add_constant(Tensor::of<float>({1, 1}, {1}))})}), "Mul");
  EXPECT_EQ(s.after({s(Pad{}, {x, s.ints({1, -1})})}), "Pad");
  EXPECT_EQ(s.after({s(Slice{}, {x, s.ints({-1}), s.ints({-9}), s.ints({0}), s.ints({-1})})}),
            "Slice");
}

TEST(Simplify, MergesEqualNodesOnly) {
  Sketch s;
  const ValueId x = s.input({4});
  const auto branch = [&](float power, float alpha) {
    return s(Elu{alpha}, {s(Pow{}, {x, s.scalar(power)})});
  };
  EXPECT_EQ(s.after({branch(2, 1), branch(2, 1), branch(2, 3), branch(3, 1)}),
            "Pow Elu Elu Pow Elu");
}

TEST(Simplify, GivesAReshapeAConstantTarget) {
  Sketch s;
  const ValueId x = s.input({kBatch, kLength, 6});
  s.after({s(Reshape{}, {x, s(Concat{}, {extent(s, x, 0), extent(s, x, 1), s.ints({-1, 3})})})});
  EXPECT_NE(s.text().find("%0 = Reshape(%x, [0,0,2,3])"), std::string::npos) << s.text();
}

TEST(Simplify, KeepsATargetThatSwapsSymbols) {
  Sketch s;
  const ValueId x = s.input({kBatch, kLength, 6});
  EXPECT_EQ(
      s.after({s(Reshape{}, {x, s(Concat{}, {extent(s, x, 1), extent(s, x, 0), s.ints({6})})})}),
      "Shape Gather Unsqueeze Gather Unsqueeze Concat Reshape");
}

TEST(Simplify, RemovesAMaskThatHidesNothing) {
  Sketch s;
  const ValueId x = s.input({kBatch, 3, 3});
  const ValueId wanted = s(Concat{}, {extent(s, x, 0), s.ints({-1, 3})});
  const ValueId shape =
      s(Where{}, {s(Equal{}, {wanted, s.ints({-1, -1, -1})}), s.ints({1, 1, 1}), wanted});
  const ValueId seen = s(Expand{}, {s.random({1, 3, 1}, 1, 1, DType::kBool), shape});
  const ValueId mask = s(Where{}, {seen, s.scalar(0), s.scalar(-1e30F)});
  EXPECT_EQ(s.after({s(Tanh{}, {s(Add{}, {x, mask})})}), "Tanh");
}

Subgraph body_of(const Op& op) {
  Sketch s;
  s.graph.add_output("y", s(op, {s(Identity{}, {s.input({4})})}));
  return std::make_shared<const Graph>(s.graph);
}

TEST(Simplify, InlinesAConstantIfAndOptimizesOtherBodies) {
  Sketch s;
  const ValueId x = s.input({4});
  const If choice{body_of(Tanh{}), body_of(Sigmoid{})};
  EXPECT_EQ(s.after({s(choice, {s.graph.add_constant(Tensor::scalar(false)), x})}), "Sigmoid");
  const ValueId positive = s(Greater{}, {s(ReduceSum{{.keepdims = false}}, {x}), s.scalar(0)});
  EXPECT_EQ(s.after({s(choice, {positive, x})}), "ReduceSum Greater If");
  EXPECT_EQ(op_names(*s.result().nodes().back().op.subgraphs()[0]), "Tanh");
}

TEST(Simplify, FoldsViewsIntoStoredIntegers) {
  Sketch s;
  const ValueId weights = s.quantized({4, 2, 3}, 0);
  EXPECT_EQ(s.after({s.reshape(s.transpose(weights, {1, 2, 0}), {6, 4})}), "DequantizeLinear");
  EXPECT_EQ(s.after({s.reshape(weights, {8, 3})}), "DequantizeLinear");
  EXPECT_EQ(s.after({s.reshape(weights, {2, 12})}), "DequantizeLinear Reshape");
}

TEST(Simplify, KeepsQuantizationThatChangesValues) {
  Sketch s;
  const auto round_trip = [&](ValueId x, float scale) {
    return s(DequantizeLinear{}, {s(QuantizeLinear{}, {x, s.scalar(scale)}), s.scalar(scale)});
  };
  const ValueId once = round_trip(s.input({32}), 0.1F);
  EXPECT_EQ(s.after({round_trip(once, 0.1F)}), "QuantizeLinear DequantizeLinear");
  EXPECT_EQ(s.after({round_trip(once, 0.3F)}),
            "QuantizeLinear DequantizeLinear QuantizeLinear DequantizeLinear");
  EXPECT_EQ(s.after({round_trip(s.random({8}), 0.1F)}), "DequantizeLinear");
}

TEST(Canonicalize, MakesBinaryChains) {
  Sketch s;
  const ValueIds three = {s.input({4}), s.input({4}), s.input({4})};
  EXPECT_EQ(s.after({s(Sum{}, three)}), "Add Add");
  EXPECT_EQ(s.after({s(Mean{}, three)}), "Add Add Div");
  EXPECT_EQ(s.after({s(Max{}, three)}), "Max Max");
}

TEST(Canonicalize, MergesBoundsIntoOneClip) {
  Sketch s;
  const ValueId x = s.input({32});
  EXPECT_EQ(s.after({s(Max{}, {s.scalar(0), x})}), "Relu");
  s.after({s(Min{}, {s(Relu{}, {s(Min{}, {x, s.scalar(3)})}), s.scalar(2)})});
  EXPECT_NE(s.text().find("%0 = Clip(%x, 0, 2)"), std::string::npos) << s.text();
  EXPECT_EQ(s.after({s(Max{}, {s(Min{}, {x, s.scalar(-1)}), s.scalar(1)})}), "Clip");
  EXPECT_EQ(s.after({s(Max{}, {x, s.random({32})})}), "Max");
}

TEST(Canonicalize, RecognizesGlobalPools) {
  Sketch s;
  const ValueId x = s.input({kBatch, 3, 4, 5});
  EXPECT_EQ(s.after({s(ReduceMean{}, {x, s.ints({-1, 2})})}), "GlobalAveragePool");
  EXPECT_EQ(s.after({s(ReduceMean{{.keepdims = false}}, {x, s.ints({2, 3})})}),
            "GlobalAveragePool Reshape");
  EXPECT_EQ(s.after({s(AveragePool{{.kernel_shape = {4, 5}}}, {x})}), "GlobalAveragePool");
  EXPECT_EQ(s.after({s(ReduceMean{}, {x, s.ints({1, 2})})}), "ReduceMean");
  EXPECT_EQ(s.after({s(AveragePool{{.kernel_shape = {4, 5}, .pads = {1, 0, 0, 0}}}, {x})}),
            "AveragePool");
}

TEST(MatrixProducts, GemmBecomesADenseLayer) {
  Sketch s;
  const ValueId x = s.input({kBatch, 12});
  s.after(
      {s(Gemm{.alpha = 2, .beta = 3, .transB = true}, {x, s.random({9, 12}), s.random({1, 9})})});
  EXPECT_EQ(s.text(),
            "input %x: float32[batch,12]\n"
            "%0 = MatMul(%x, float32[12,9]): float32[batch,9]\n"
            "%1 = Add(%0, float32[9]): float32[batch,9]\n"
            "output out0 = %1\n");
  EXPECT_EQ(s.after({s(Gemm{.transB = true}, {x, s.quantized({9, 12}, 0)})}),
            "DequantizeLinear MatMul");
  EXPECT_EQ(s.after({s(Gemm{.transA = true}, {x, x})}), "Transpose MatMul");
}

std::string einsum(const std::string& equation, const Dims& a, const Dims& b) {
  Sketch s;
  return s.after({s(Einsum{equation}, {s.input(a), s.input(b)})});
}

TEST(MatrixProducts, EinsumBecomesMatMulWhereItIsOne) {
  EXPECT_EQ(einsum("ij,jk", {2, 3}, {3, 4}), "MatMul");
  EXPECT_EQ(einsum("...ij,...jk", {5, 2, 3}, {5, 3, 4}), "MatMul");
  EXPECT_EQ(einsum("bhid, bhjd -> bhij", {kBatch, 2, kLength, 4}, {kBatch, 2, 5, 4}),
            "Transpose MatMul");
  EXPECT_EQ(einsum("abc,cde->abde", {kBatch, kLength, 4}, {4, 2, 3}), "Reshape MatMul Reshape");
  EXPECT_EQ(einsum("abcd,cde->abe", {kBatch, kLength, 2, 3}, {2, 3, 4}), "Reshape Reshape MatMul");
  EXPECT_EQ(einsum("bqc,bchw->bwqh", {2, 3, 4}, {2, 4, 5, 6}), "Reshape MatMul Reshape Transpose");
  EXPECT_EQ(einsum("ii,ij->j", {3, 3}, {3, 4}), "Einsum");
  EXPECT_EQ(einsum("ij,jk->k", {2, 3}, {3, 4}), "Einsum");
  EXPECT_EQ(einsum("i,j->ij", {2}, {3}), "Einsum");
}

TEST(MatrixProducts, AttentionScalesItsScores) {
  Sketch s;
  const ValueId queries = s(Mul{}, {s.input({2, 3, 4}), s.scalar(0.5F)});
  const ValueId keys = s(Div{}, {s.transpose(s.input({2, 3, 4}), {0, 2, 1}), s.scalar(3)});
  EXPECT_EQ(s.after({s(MatMul{}, {queries, keys})}), "Transpose MatMul Mul");
}

}  // namespace
}  // namespace octavo::ops
