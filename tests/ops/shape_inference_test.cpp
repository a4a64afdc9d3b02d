// What the tensor operators infer from symbols, and what they refuse.
#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "support/checks.h"

namespace octavo::ops {
namespace {

class ShapeInference : public ::testing::Test {
 public:
  ValueId input(std::optional<Dims> dims, DType dtype = DType::kFloat32) {
    return graph.add_input("", {dtype, std::move(dims)});
  }
  ValueId list(const Ints& values) { return b.ints(values); }
  ValueId extent(int64_t axis) { return b.add(Gather{}, {shape, list({axis})}); }
  ValueId joined(const ValueIds& parts) { return b.add(Concat{}, parts); }

  std::string type(const Op& op, const ValueIds& inputs) {
    return to_string(b.type(b.add(op, inputs)));
  }
  std::string elements(ValueId id) { return to_string(graph.value(id).elements.value()); }

  ::testing::AssertionResult refused(const Op& op, const ValueIds& inputs, std::string_view part) {
    return testing::refuses([&] { b.add(op, inputs); }, {op.name(), part});
  }

  Graph graph;
  Builder b{graph};
  const ValueId x = input(Dims{Dim::symbol("n"), Dim::symbol("t"), 12});
  const ValueId shape = b.add(ShapeOf{}, {x});
  const ValueId unranked = input(std::nullopt);
};

TEST_F(ShapeInference, FollowsTheElementsOfAShape) {
  EXPECT_EQ(elements(b.add(Slice{}, {shape, list({-1}), list({-9}), list({0}), list({-1})})),
            "[12,t,n]");
  EXPECT_EQ(elements(b.add(Split{}, {shape, list({1, 2})}, 2)[1]), "[t,12]");
  EXPECT_EQ(elements(b.add(Cast{DType::kInt32}, {shape})), "[n,t,12]");
  EXPECT_EQ(elements(b.add(Div{}, {shape, list({1, 2, 4})})), "[n,?,3]");
  EXPECT_EQ(elements(b.add(Sub{}, {shape, joined({list({0}), extent(1), list({2})})})), "[n,0,10]");
  EXPECT_EQ(elements(b.add(Unsqueeze{}, {b.add(Squeeze{}, {extent(1)}), list({0})})), "[t]");
  EXPECT_NE(graph.constant(extent(2)), nullptr);
}

TEST_F(ShapeInference, ReshapeCancelsSymbols) {
  EXPECT_EQ(type(Reshape{}, {x, list({0, 0, -1, 4})}), "float32[n,t,3,4]");
  EXPECT_EQ(type(Reshape{}, {x, joined({extent(1), list({-1, 12})})}), "float32[t,n,12]");
  EXPECT_EQ(type(Reshape{}, {x, list({-1, 12})}), "float32[?,12]");
  EXPECT_EQ(type(Reshape{}, {x, list({0, -1, 6})}), "float32[n,?,6]");
}

TEST_F(ShapeInference, SymbolsReachWhatIsMadeFromThem) {
  const ValueId t = b.add(Squeeze{}, {extent(1)});
  const ValueId one = b.scalar(1, DType::kInt64);
  EXPECT_EQ(type(ConstantOfShape{}, {shape}), "float32[n,t,12]");
  EXPECT_EQ(type(Expand{}, {input(Dims{1, 12}), shape}), "float32[n,t,12]");
  EXPECT_EQ(type(Range{}, {b.scalar(0, DType::kInt64), t, one}), "int64[t]");
  EXPECT_EQ(type(Range{}, {one, t, one}), "int64[?]");
  EXPECT_EQ(type(Tile{}, {input(Dims{1, 2}), joined({extent(0), list({3})})}), "float32[n,6]");
  EXPECT_EQ(type(TopK{}, {x, extent(1)}), "float32[n,t,t]");
}

TEST_F(ShapeInference, SymbolsPassOnlyWhereTheyCannotChange) {
  EXPECT_EQ(type(Slice{}, {x, list({0, 0, 2}), joined({list({INT64_MAX}), extent(1), list({-1})})}),
            "float32[n,t,9]");
  EXPECT_EQ(type(Slice{}, {x, list({1, 0}), list({INT64_MAX, 5})}), "float32[?,?,12]");
  EXPECT_EQ(type(Pad{}, {x, list({0, 1, 1, 0, 0, 1})}), "float32[n,?,14]");
  EXPECT_EQ(type(Concat{1}, {x, x}), "float32[n,?,12]");
  EXPECT_EQ(type(ReduceSum{{.keepdims = false}}, {x, list({1})}), "float32[n,12]");
  EXPECT_EQ(type(Squeeze{}, {x}), "float32[...]");
}

TEST_F(ShapeInference, FindsRanksWhereItCan) {
  const ValueId four = input(Dims{4}, DType::kInt64);
  EXPECT_EQ(type(Reshape{}, {unranked, four}), "float32[?,?,?,?]");
  EXPECT_EQ(type(Expand{}, {x, four}), "float32[?,?,?,12]");
  EXPECT_EQ(type(Tile{}, {unranked, four}), "float32[?,?,?,?]");
  EXPECT_EQ(type(Transpose{{1, 0}}, {unranked}), "float32[?,?]");
  EXPECT_EQ(type(Concat{0}, {unranked, x}), "float32[?,t,12]");
  EXPECT_EQ(type(Add{}, {unranked, x}), "float32[...]");
  EXPECT_EQ(type(Gather{}, {unranked, four}), "float32[...]");
}

TEST_F(ShapeInference, RefusesWhatCouldNotRun) {
  const ValueId fixed = input(Dims{2, 3});
  EXPECT_TRUE(refused(Add{}, {x, shape}, "one type"));
  EXPECT_TRUE(refused(Add{}, {x, fixed}, "broadcast"));
  EXPECT_TRUE(refused(Sqrt{}, {shape}, "floats"));
  EXPECT_TRUE(refused(Reshape{}, {fixed, list({4, -1})}, "sizes differ"));
  EXPECT_TRUE(refused(Reshape{}, {fixed, list({-1, -1})}, "only one"));
  EXPECT_TRUE(refused(Reshape{}, {fixed, list({-2, -3})}, "negative"));
  EXPECT_TRUE(refused(Reshape{}, {input(Dims{0, 3}), list({0, -1})}, "could be anything"));
  EXPECT_TRUE(refused(Squeeze{}, {fixed, list({0})}, "not 1"));
  EXPECT_TRUE(refused(Transpose{{0, 0}}, {fixed}, "twice"));
  EXPECT_TRUE(refused(Concat{0}, {fixed, x}, "rank"));
  EXPECT_TRUE(refused(Split{}, {fixed, list({3})}, "sum of the sizes"));
  EXPECT_TRUE(refused(Slice{}, {fixed, list({0}), list({1}), list({0}), list({0})}, "step is 0"));
  EXPECT_TRUE(refused(Pad{"mirror"}, {fixed, list({0, 0, 0, 0})}, "reflect"));
  EXPECT_TRUE(refused(Pad{"edge"}, {fixed, list({-2, 0, 1, 0})}, "empty axis"));
  EXPECT_TRUE(refused(DepthToSpace{2}, {input(Dims{1, 6, 1, 1})}, "multiple of 4"));
  EXPECT_TRUE(refused(GatherElements{}, {fixed, input(Dims{1, 4}, DType::kInt64)}, "reach past"));
  EXPECT_TRUE(refused(ScatterND{}, {fixed, input(Dims{1, 1}, DType::kInt64), fixed}, "updates"));
  EXPECT_TRUE(refused(TopK{}, {fixed, list({4})}, "only 3"));
  EXPECT_TRUE(refused(ArgMax{}, {input(Dims{0})}, "empty"));
  EXPECT_TRUE(refused(QuantizeLinear{}, {fixed, b.floats({1, 1})}, "quantized axis"));
}

}  // namespace
}  // namespace octavo::ops
