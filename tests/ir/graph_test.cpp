#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"
#include "ir/extract.h"
#include "ir/print.h"
#include "ir/rewriter.h"
#include "ir/verify.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

// y = Abs(Neg(x)) + 2
Graph chain() {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{Dim::symbol("n"), 3}});
  const ValueId negated = graph.add_node(ops::Neg{}, {x}, 1, "neg").output();
  const ValueId size = graph.add_node(ops::Abs{}, {negated}, 1, "abs").output();
  graph.set_name(size, "size");
  graph.add_output(
      "y", graph.add_node(ops::Add{}, {size, graph.add_constant(Tensor::scalar(2.0F))}).output());
  return graph;
}

TEST(Dims, BroadcastKeepsWhatIsSure) {
  const Dim n = Dim::symbol("n");
  EXPECT_EQ(to_string(broadcast({n, 1, n, n}, {n, 4, Dim::symbol("m")})), "[n,n,4,?]");
  EXPECT_NE(Dim(), Dim());
  EXPECT_TRUE(refuses([] { broadcast({2}, {3}); }, {"[2]", "[3]"}));
}

TEST(Op, ComparesByNameAndAttributes) {
  EXPECT_EQ(Op(ops::Elu{2}), Op(ops::Elu{2}));
  EXPECT_NE(Op(ops::Elu{2}), Op(ops::Elu{3}));
  EXPECT_NE(Op(ops::Elu{2}), Op(ops::Celu{2}));
}

TEST(Graph, PrintsItsTextForm) {
  EXPECT_EQ(to_text(chain()),
            "input %x: float32[n,3]\n"
            "%0 = Neg(%x): float32[n,3]\n"
            "%size = Abs(%0): float32[n,3]\n"
            "%1 = Add(%size, 2): float32[n,3]\n"
            "output y = %1\n");
}

TEST(Graph, RefusesANodeThatDoesNotFitAndStaysValid) {
  Graph graph = chain();
  const ValueIds inputs = {graph.inputs()[0].value,
                           graph.add_constant(Tensor(DType::kFloat32, {4}))};
  EXPECT_TRUE(refuses([&] { graph.add_node(ops::Add{}, inputs, 1, "sum"); },
                      {"node 'sum' (Add)", "broadcast"}));
  verify(graph);
}

TEST(Verify, FindsAValueThatNothingDefines) {
  Graph graph = chain();
  const ValueId dropped = graph.add_node(ops::Relu{}, {graph.inputs()[0].value}).output();
  graph.remove_unused();
  graph.add_output("z", dropped);
  EXPECT_THROW(verify(graph), Error);
}

TEST(Rewrite, DropsWhatAReplacementLeavesUnusedAndKeepsNames) {
  Graph graph = chain();
  EXPECT_TRUE(rewrite(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    const Node* negation =
        node.op.is<ops::Abs>() ? r.sole_producer<ops::Neg>(node.inputs[0]) : nullptr;
    return negation != nullptr ? ValueIds{r.add(ops::Abs{}, negation->inputs)} : ValueIds();
  }));
  verify(graph);
  EXPECT_EQ(op_names(graph), "Abs Add");
  EXPECT_EQ(graph.nodes()[0].name, "abs");
  EXPECT_EQ(graph.nodes()[0].fused, Strings{"neg"});
  EXPECT_EQ(graph.value(graph.nodes()[0].output()).name, "size");
}

TEST(Rewrite, ForgetsTheNodesOfARuleThatDeclines) {
  Graph graph = chain();
  EXPECT_FALSE(rewrite(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    EXPECT_TRUE(r.used_once(node.inputs[0]));
    r.add(ops::Relu{}, {node.inputs[0]});
    return {};
  }));
  EXPECT_EQ(to_text(graph), to_text(chain()));
}

TEST(Rewrite, CarriesANewTypeThroughKeptAndReplacedNodesAlike) {
  for (const bool replaces_abs : {false, true}) {
    Graph graph = chain();
    const ValueId fixed = graph.add_input("fixed", {DType::kFloat32, Dims{5, 3}});
    rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
      if (node.op.is<ops::Neg>()) return {fixed};
      if (node.op.is<ops::Abs>() && replaces_abs) return {r.add(ops::Relu{}, node.inputs)};
      return {};
    });
    verify(graph);
    EXPECT_EQ(to_string(graph.type(graph.outputs()[0].value)), "float32[5,3]");
  }
}

TEST(Graph, KeepsItsValuesInPlaceAsItGrowsEvenInACopy) {
  const Graph original = chain();
  Graph graph = original;
  const Value* const first = &graph.value(graph.inputs()[0].value);
  ValueId last;
  for (int i = 0; i < 1000; ++i) last = graph.add_constant(Tensor::scalar(1.0F), std::to_string(i));
  EXPECT_EQ(first, &graph.value(graph.inputs()[0].value));
  EXPECT_EQ(graph.value(last).name, "999");
  EXPECT_EQ(graph.value_count(), original.value_count() + 1000);
}

TEST(Builder, FoldsConstants) {
  Graph graph;
  Builder builder(graph);
  const ValueId sum = builder.add(ops::Add{}, {builder.scalar(2), builder.scalar(3)});
  EXPECT_TRUE(graph.nodes().empty());
  EXPECT_EQ(graph.constant(sum)->values<float>()[0], 5);
}

TEST(Extract, CopiesOnlyWhatLiesBetween) {
  const Graph graph = chain();
  EXPECT_EQ(op_names(extract(graph, {graph.nodes()[0].output()}, {graph.nodes()[1].output()})),
            "Abs");
  EXPECT_TRUE(refuses([&] { extract(graph, {}, {graph.nodes()[1].output()}); }, {"input 'x'"}));
}

TEST(Rewriter, ANodeThatSwallowsHundredsKeepsOnlyTheNearestNames) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{3}});
  ValueId last = x;
  for (int i = 0; i < 300; ++i)
    last = graph.add_node(ops::Abs{}, {last}, 1, std::to_string(i)).output();
  graph.add_output("y", last);
  rewrite(graph, [&](Rewriter& r, const Node&) -> ValueIds { return {r.add(ops::Abs{}, {x})}; });
  ASSERT_EQ(graph.nodes().size(), 1);
  EXPECT_EQ(graph.nodes()[0].fused.size(), 64);
  EXPECT_EQ(std::ranges::count(graph.nodes()[0].fused, "298"), 1);
}

}  // namespace
}  // namespace octavo::testing
