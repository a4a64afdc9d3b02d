#include "cli/options/options.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/options/per_input.h"
#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

Dims image() { return {1, 3, 224, 224}; }

Model configured(Model model, std::string_view options) {
  const auto words = split(options, ' ');
  cli::configure_model(
      model, cli::parse_command_line(cli::compile_command(), {words.begin(), words.end()}));
  return model;
}

Model configured(const std::vector<Dims>& shapes, std::string_view options) {
  return configured(relu_model(shapes), options);
}

// The operators with the shapes of their constants, such as "Sub[1,3,1,1] Relu".
std::string operators_of(const Model& model) {
  const Graph& graph = graph_of(model);
  Strings parts;
  for (const Port& input : graph.inputs()) {
    ValueId value = input.value;
    for (const Node& node : graph.nodes()) {
      if (node.input(0) != value) continue;
      const Tensor* constant = graph.constant(node.input(1));
      parts.push_back(std::string(node.op.name()) + (constant ? to_string(constant->shape()) : ""));
      value = node.output();
    }
  }
  return join(parts, " ");
}

TEST(ModelOptimizer, GuessesTheChannelsButDoesNotSaveTheGuess) {
  const Model model = configured({image()}, "--scale_values a(2,4,8)");
  EXPECT_EQ(operators_of(model), "Div[1,3,1,1] Relu");
  EXPECT_TRUE(model.inputs()[0].layout.empty());
}

TEST(ModelOptimizer, FollowsAndKeepsAGivenLayout) {
  const Model model = configured({{1, 3, 3, 4}}, "--layout a(nhwc) --scale_values a(2,4,8,9)");
  EXPECT_EQ(operators_of(model), "Div[1,1,1,4] Relu");
  EXPECT_EQ(model.inputs()[0].layout, Layout("NHWC"));
}

TEST(ModelOptimizer, NeedsNoNamesForASoleInput) {
  EXPECT_EQ(operators_of(configured({{1, 3, 3, 3}}, "--layout nchw --scale_values [2,4,8]")),
            "Div[1,3,1,1] Relu");
}

TEST(ModelOptimizer, FindsAnInputByItsNodesName) {
  Graph graph = graph_of(relu_model({image(), image()}));
  graph.set_input(0, {"image:0", graph.inputs()[0].value});
  EXPECT_EQ(
      operators_of(configured(model_of(graph), "--layout image(nchw) --mean_values image(2,4,8)")),
      "Sub[1,3,1,1] Relu Relu");
}

TEST(ModelOptimizer, GivesUnnamedGroupsToTheInputsInTheirOrder) {
  EXPECT_EQ(operators_of(configured({image(), {1, 224, 224, 3}},
                                    "--mean_values (1,2,3),(7,8,9) --scale_values (2,4,6)")),
            "Sub[1,3,1,1] Div[1,3,1,1] Relu Sub[1,1,1,3] Relu");
  const Tensor ten = Tensor::of<float>({1}, {10});
  EXPECT_EQ(scalar_of(run(configured({{1}, {1}}, "--mean_values [7],[1]"), {ten, ten})[0]), 3);
}

TEST(ModelOptimizer, TakesAnyNumberOfValuesForDynamicChannels) {
  EXPECT_EQ(operators_of(configured(
                {Dims(4)}, "--layout NHWC --mean_values [1,2,3,4] --scale_values [2,4,8,9]")),
            "Sub[1,1,1,4] Div[1,1,1,4] Relu");
}

TEST(ModelOptimizer, ReversesThenSubtractsThenDivides) {
  const Model model = configured(
      {image()}, "--scale_values [2,4,8] --mean_values [1,2,3] --reverse_input_channels");
  EXPECT_EQ(operators_of(model), "Gather[3] Sub[1,3,1,1] Div[1,3,1,1] Relu");
  constexpr int64_t kPlane = int64_t{224} * 224;
  Floats planes;
  for (const float value : {10.0F, 20.0F, 30.0F}) planes.insert(planes.end(), kPlane, value);
  const Floats out = to_floats(run(model, {Tensor::of({1, 3, 224, 224}, planes)})[0]);
  EXPECT_EQ((Floats{out[0], out[kPlane], out[2 * kPlane]}), (Floats{14.5, 4.5, 0.875}));
}

TEST(ModelOptimizer, ReversesEveryInputOfThreeChannels) {
  const Model both =
      configured({{1, 3, 3, 3}, {1, 3, 3, 3}}, "--reverse_input_channels --layout a(NCHW),b(NHWC)");
  const Tensor input = from_ints(DType::kFloat32, {1, 3, 3, 3}, iota(27));
  const auto outputs = run(both, {input, input});
  EXPECT_EQ(to_floats(outputs[0])[0], 18);
  EXPECT_EQ(to_floats(outputs[1])[0], 2);
  EXPECT_EQ(operators_of(configured({{1, 224, 224, 2}, image()}, "--reverse_input_channels")),
            "Relu Gather[3] Relu");
}

TEST(ModelOptimizer, RefusesToReverseWhereNothingCanBe) {
  EXPECT_TRUE(refuses(
      [] {
        configured({{1, 4, 224, 224}, {1, 224, 224, 2}},
                   "--reverse_input_channels --layout a(NCHW),b(NHWC)");
      },
      {"three channels", "'a'", "'b'"}));
  EXPECT_TRUE(refuses(
      [] {
        configured({{1, 224, 224, 3}}, "--reverse_input_channels --layout a(NDHWC)");
      },
      {"'a'", "rank 4"}));
}

TEST(ModelOptimizer, TransposesOrOnlyLabelsOutputs) {
  const Model model =
      configured({{1, 2, 3, 4}, {1, 2, 3, 4, 5}}, "--layout a_out(nchw->nhwc),b_out(ncdhw)");
  EXPECT_EQ(operators_of(model), "Relu Transpose Relu");
  EXPECT_EQ(to_string(model.outputs()[0]), "float32[1,3,4,2]");
  EXPECT_EQ(model.outputs()[0].layout, Layout("NHWC"));
  EXPECT_EQ(model.outputs()[1].layout, Layout("NCDHW"));
}

TEST(ModelOptimizer, ReadsEveryFormOfALayoutChange) {
  for (const char* options :
       {"--layout nchw->nhwc", "--layout a(nchw->nhwc)", "--layout [n,c,h,w]->[n,h,w,c]",
        "--layout a([n,c,h,w]->nhwc)", "--layout a=nchw->[n,h,w,c]", "--target_layout nhwc",
        "--source_layout a[n,c,h,w] --target_layout a[NHWC]"}) {
    EXPECT_EQ(to_string(configured({image()}, options).inputs()[0]), "float32[1,224,224,3]")
        << options;
  }
}

TEST(ModelOptimizer, DividesEveryInputByALoneScaleAfterTheMean) {
  EXPECT_EQ(operators_of(configured({image(), {1}}, "--mean_values a[5] --scale 2")),
            "Sub[] Div[] Relu Div[] Relu");
}

TEST(ModelOptimizer, RefusesWhatIsAmbiguousOrContradictory) {
  const std::pair<const char*, const char*> cases[] = {
      {"--mean_values a(1),(2)", "or of none"},
      {"--mean_values c(1)", "'c'"},
      {"--mean_values a(1),a:0(2)", "twice"},
      {"--mean_values (1)", "2 inputs"},
      {"--mean_values a(1,2,3) --scale_values a(1,2)", "2 scale values"},
      {"--mean_values a(1,2) --layout a(nchw)", "3 channels"},
      {"--mean_values b(1,2,3)", "--layout"},
      {"--mean_values a(1,2,3,4)", "--layout"},
      {"--mean_values a(1,x)", "'x'"},
      {"--mean_values a(1,2", "brackets"},
      {"--mean_values a(1) --mean 2", "does not mix"},
      {"--scale_values a(1) --scale 2", "not both"},
      {"--layout nchw", "a, b"},
      {"--layout a(nchw) --source_layout b(nchw)", "not both"}};
  for (const auto& test : cases) {
    EXPECT_TRUE(refuses(
        [&] {
          configured({image(), {1, 3, 3, 3}}, test.first);
        },
        {test.second}))
        << test.first;
  }
}

TEST(ImageOptions, GoToTheImageInputsUnlessTheyNameOne) {
  const Model model =
      configured({image(), image(), {1, 2}}, "--scale b=2 --scale 255 --mean a(1,2,3)");
  EXPECT_EQ(model.image_options("a"), (ImageOptions{{"mean", "1,2,3"}, {"scale", "255"}}));
  EXPECT_EQ(model.image_options("b"), (ImageOptions{{"scale", "2"}}));
  EXPECT_FALSE(model.image_options("c"));
}

TEST(BatchOption, FollowsTheLayoutOrElseTheFirstAxis) {
  EXPECT_EQ(to_string(configured({{2, 5}}, "--batch 3").inputs()[0]), "float32[3,5]");
  EXPECT_EQ(to_string(configured({{2, 5}}, "--batch ? --layout cn").inputs()[0]),
            "float32[2,batch]");
  EXPECT_TRUE(refuses([] { configured({{3, 8, 8}}, "--batch 2"); }, {"no input has a batch"}));
}

TEST(ShapeOption, ReadsNumbersNamesAndRanges) {
  EXPECT_EQ(cli::parse_shape("8..8"), (PartialShape{8}));
  EXPECT_EQ(cli::parse_shape("max_len").size(), 1U);
  EXPECT_EQ(cli::parse_shape("1x3x8"), (PartialShape{1, 3, 8}));
  EXPECT_EQ(cli::parse_shape("?, -1,8..64,max_len"),
            (PartialShape{{}, {}, {}, Dimension("max_len")}));
  EXPECT_EQ(cli::parse_groups("x:0[1,2], m/y(3)"),
            (std::vector<cli::Group>{{"x:0", "1,2"}, {"m/y", "3"}}));
  for (const char* bad :
       {"1,0", "1,-2", "1,,2", "1.5", "64..8", "-2..4", "..0", "99999999999999999999"}) {
    EXPECT_TRUE(refuses([&] { cli::parse_shape(bad); }, {"is not a"})) << bad;
  }
}

}  // namespace
}  // namespace octavo::testing
