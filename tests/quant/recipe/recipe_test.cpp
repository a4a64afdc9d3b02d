#include "quant/recipe/recipe.h"

#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "quant/recipe/names.h"
#include "support/checks.h"

namespace octavo::quant {
namespace {

TEST(Recipe, KeepsAnyNameAsText) {
  Recipe recipe;
  recipe.layer_order = {"a: [b], #c", "\"\\\n\t", "null",
                        "слой",       "\xff\x01", std::string(2000, 'n')};
  EXPECT_EQ(recipe_from_yaml(to_yaml(recipe), "file").layer_order, recipe.layer_order);
}

TEST(Patterns, HaveTwoWildcardsAndNoOtherSyntax) {
  EXPECT_TRUE(matches("/head/*/Conv?", "/head/a/b/Conv2"));
  EXPECT_TRUE(matches("*a*b", "aab") && matches("*", "") && matches("w[0].x", "w[0].x"));
  EXPECT_FALSE(matches("conv", "conv1") || matches("?", "") || matches("a.c", "abc"));
}

TEST(Names, BecomeUniqueAndALayerKeepsItsOwn) {
  Graph graph;
  ValueId x = graph.add_input("x", {DType::kFloat32, Dims{1, 2}});
  x = graph.add_node(ops::Abs{}, {x}, 1, "fc").output();
  x = graph
          .add_node(ops::MatMul{}, {x, graph.add_constant(testing::random_tensor({2, 2}, 1))}, 1,
                    "fc")
          .output();
  x = graph.add_node(ops::Abs{}, {x}, 1, "fc_2").output();
  graph.add_output("y", graph.add_node(ops::Abs{}, {x}).output());
  for (int pass = 0; pass < 2; ++pass) {
    graph = with_unique_names(graph);
    Strings names;
    for (const Node& node : graph.nodes())
      names.push_back(node.name + ">" + graph.value(node.output()).name);
    EXPECT_EQ(names, (Strings{"fc_3>fc_3_output", "fc>fc_output", "fc_2>fc_2_output", "Abs>y"}));
  }
}

}  // namespace
}  // namespace octavo::quant
