#include "octavo/model.h"

#include <algorithm>

#include "ops/elementwise/binary.h"
#include "ops/tensor/indexing.h"
#include "support/checks.h"
#include "support/files.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

Model two_columns() {
  Model model = relu_model({{2, 1}, {2, 1}});
  model.set_layout("a", Layout("NC"));
  return model;
}

TEST(Batch, ComesFromTheInputsWhoseLayoutHasOne) {
  EXPECT_EQ(two_columns().batch(), Dimension(2));
  Model model = relu_model({{3, 1, 3, 4}, {3, 1, 3, 4}, {3, 1, 3, 4}});
  model.set_layout("a", Layout("CHWN"));
  EXPECT_EQ(model.batch(), Dimension(4));
}

TEST(Batch, ChangesOnlyThoseInputs) {
  const Model before = two_columns();
  Model model = before;
  model.set_batch(1);
  EXPECT_EQ(model.batch(), Dimension(1));
  EXPECT_EQ(to_string(model.inputs()[0]), "float32[1,1]");
  EXPECT_EQ(to_string(model.inputs()[1]), "float32[2,1]");
  EXPECT_EQ(before.batch(), Dimension(2));
}

TEST(Batch, BecomesDynamicByDefault) {
  Model model = two_columns();
  model.set_batch();
  EXPECT_TRUE(model.batch().dynamic());
  EXPECT_EQ(run(model, {random_tensor({5, 1}, 1), random_tensor({2, 1}, 2)})[0].shape(),
            (Shape{5, 1}));
}

TEST(Batch, MustBeNamedAndUnanimous) {
  EXPECT_TRUE(refuses([] { relu_model({{2, 1}}).batch(); }, {"no input", "N"}));
  Model model = two_columns();
  model.set_layout("b", Layout("CN"));
  EXPECT_TRUE(refuses([&] { model.batch(); }, {"'b'", "batch of 1"}));
  EXPECT_TRUE(refuses([&] { model.set_batch(3); }, {"'b'"}));
}

TEST(Model, KeepsLayoutsClassNamesAndImageOptionsInItsFile) {
  Model model = relu_model({{1, 3, 8, 8}});
  EXPECT_FALSE(model.image_options("a"));
  model.set_layout("", Layout("nchw"));
  model.set_class_names({"cat", "a \"dog\""});
  model.set_image_options("", {{"mean", "1"}, {"preset", "imagenet"}, {"channel-order", "bgr"}});
  const TempFolder folder;
  model.save(folder.path("model.onnx"));

  const Model read = read_model(folder.path("model.onnx"));
  EXPECT_EQ(read.inputs()[0].layout, Layout("NCHW"));
  EXPECT_EQ(read.class_names(), model.class_names());
  EXPECT_EQ(read.image_options("a"), model.image_options("a"));
  EXPECT_EQ(read.image_options("a")->at("mean"), "1");
  EXPECT_EQ(read.image_options("a")->at("resize"), "256");
}

TEST(Model, WarnsWhenStoredImageOptionsChange) {
  Model model = relu_model({{1, 3, 8, 8}});
  Warnings warnings;
  model.set_image_options("a", {{"range", "neg1to1"}}, warnings.observer);
  model.set_image_options("a", {{"mean", "127.5"}}, warnings.observer);
  EXPECT_EQ(warnings.text, "");
  model.set_image_options("a", {{"channel-order", "bgr"}}, warnings.observer);
  EXPECT_TRUE(warnings.mention("differs from that stored"));
  EXPECT_EQ(model.image_options("a")->at("scale"), "127.5");
}

TEST(Model, NamesWhatItCannotFindOrWrite) {
  Model model = relu_model({{1}, {1}});
  EXPECT_TRUE(refuses([&] { model.set_layout("", Layout("N")); }, {"a, b"}));
  EXPECT_TRUE(refuses([&] { model.reshape({{"c", {1}}}); }, {"'c'", "a, b"}));
  EXPECT_TRUE(refuses([&] { model.save("model.pb"); }, {"model.pb", ".oct or .onnx"}));
}

TEST(InferRequest, ReadsABatchFromSeparateTensorsAtEachRun) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{4, 2, 2, 2}}, "N...");
  graph.add_output("y", builder.add(ops::Add{}, {x, builder.scalar(1)}));
  InferRequest request(compile(model_of(graph), {.threads = 1}));

  Floats memory(64);
  std::vector<Tensor> samples;
  for (size_t i = 0; i < 4; ++i) {
    samples.push_back(Tensor::view(DType::kFloat32, {1, 2, 2, 2}, &memory[i * 16]));
  }
  request.set_input_batch("x", samples);
  for (const float value : {10.0F, 11.0F, 12.0F, 13.0F, 14.0F}) {
    for (Tensor& sample : samples) std::ranges::fill(sample.values<float>(), value);
    EXPECT_EQ(to_floats(request.run()[0]), Floats(32, value + 1));
  }
  EXPECT_TRUE(refuses([&] { request.input("x"); }, {"tensor per sample"}));
  samples.pop_back();
  EXPECT_TRUE(refuses([&] { request.set_input_batch("x", samples); }, {"batch is 4", "3 tensors"}));
}

TEST(InferRequest, JoinsSamplesAlongTheAxisThatTheLayoutNames) {
  Model model = relu_model({{2, 2}});
  EXPECT_TRUE(refuses([&] { InferRequest(compile(model)).run(); }, {"'a'", "no tensor"}));
  model.set_layout("a", Layout("CN"));
  InferRequest request(compile(model, {.threads = 1}));
  request.set_input_batch("a",
                          {Tensor::of<float>({2, 1}, {1, 2}), Tensor::of<float>({2, 1}, {3, 4})});
  EXPECT_EQ(to_floats(request.run()[0]), (Floats{1, 3, 2, 4}));
}

TEST(RandomInputs, AreValidTokensAndMasksOfSensibleSizes) {
  Graph graph;
  Builder builder(graph);
  const Dims dims = {Dim::symbol("n"), Dim::symbol("length")};
  const ValueId ids = graph.add_input("ids", {DType::kInt64, dims});
  graph.add_input("attention_mask", {DType::kInt64, dims});
  graph.add_input("image", {DType::kUInt8, Dims{Dim(), 3, Dim(), Dim()}});
  graph.add_output("y",
                   builder.add(ops::Gather{}, {builder.constant(random_tensor({5, 2}, 1)), ids}));
  const Model model = model_of(graph);

  const auto inputs = random_inputs(model);
  EXPECT_EQ(inputs[0].shape(), (Shape{1, 128}));
  EXPECT_EQ(std::ranges::min(to_ints(inputs[0])), 0);
  EXPECT_EQ(std::ranges::max(to_ints(inputs[0])), 4);
  EXPECT_EQ(to_ints(inputs[1]), Ints(128, 1));
  EXPECT_EQ(inputs[2].shape(), (Shape{1, 3, 224, 224}));
  EXPECT_EQ(to_ints(random_inputs(model)[0]), to_ints(inputs[0]));
  EXPECT_NE(to_ints(random_inputs(model, 1)[0]), to_ints(inputs[0]));
}

TEST(Benchmark, RunsAsOftenAsAskedAndCanBeCancelled) {
  const Model model = relu_model({{4, 8}});
  const CompiledModel compiled = compile(model, {.threads = 1});
  const BenchmarkResult result = benchmark(compiled, random_inputs(model), {.iterations = 7});
  ASSERT_EQ(result.latencies_ms.size(), 7U);
  EXPECT_EQ(result.batch, 4);
  EXPECT_EQ(result.percentile_ms(50), result.latencies_ms[3]);
  EXPECT_EQ(result.percentile_ms(100), result.latencies_ms[6]);
  const Observer cancel = {.progress = [](std::string_view, int64_t, int64_t) { return false; }};
  EXPECT_TRUE(refuses([&] { benchmark(compiled, random_inputs(model), {.observer = cancel}); },
                      {"interrupted"}));
}

}  // namespace
}  // namespace octavo::testing
