#include "octavo/preprocess.h"

#include "base/strided_copy.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "support/checks.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

using enum ColorFormat;

Model image_model(const Dims& dims, const char* layout) {
  Model model = relu_model({dims});
  model.set_layout("a", Layout(layout));
  return model;
}

Tensor pixels(Shape shape, const std::vector<uint8_t>& values) {
  return Tensor::of(std::move(shape), values);
}

Floats result(const Model& model, const Preprocessing& how, const std::vector<Tensor>& inputs) {
  return to_floats(run(add_preprocessing(model, "a", how), inputs)[0]);
}

TEST(Preprocessing, ImpliesTheConversionsOfTypeAndLayout) {
  const Model model = add_preprocessing(image_model({1, 3, 1, 2}, "NCHW"), "",
                                        {.dtype = DType::kUInt8, .layout = Layout("HWC")});
  EXPECT_EQ(to_string(model.inputs()[0]), "uint8[1,2,3]");
  EXPECT_EQ(model.inputs()[0].layout, Layout("HWC"));
  EXPECT_EQ(to_floats(run(model, {pixels({1, 2, 3}, {1, 2, 3, 4, 5, 6})})[0]),
            (Floats{1, 4, 2, 5, 3, 6}));
}

TEST(Preprocessing, RoundsFloatsAndSaturatesNarrowIntegers) {
  const auto converted = [](DType from, DType to) {
    return result(relu_model({{2}}), {.dtype = from, .steps = {step::ConvertType{to}}},
                  {from_doubles(from, {2}, {2.75, 40960})});
  };
  for (const DType from : {DType::kFloat32, DType::kFloat16}) {
    EXPECT_EQ(converted(from, DType::kUInt8), (Floats{3, 255}));
    EXPECT_EQ(converted(from, DType::kInt16), (Floats{3, 32767}));
    EXPECT_EQ(converted(from, DType::kInt32), (Floats{3, 40960}));
  }
}

TEST(Preprocessing, RunsItsStepsInTheOrderGiven) {
  const Model model = image_model({1, 3, 1, 1}, "NCHW");
  const std::vector input = {Tensor::of<float>({1, 3, 1, 1}, {10, 20, 30})};
  const step::Mean mean{{1, 2, 3}};
  EXPECT_EQ(result(model, {.steps = {mean, step::Scale{{2}}}}, input), (Floats{4.5, 9, 13.5}));
  EXPECT_EQ(result(model, {.steps = {step::Scale{{2}}, mean}}, input), (Floats{4, 8, 12}));
  EXPECT_EQ(result(model, {.steps = {mean, step::ReverseChannels{}}}, input), (Floats{27, 18, 9}));
  const step::Custom halve{add_preprocessing(model, "", {.steps = {step::Scale{{2}}}})};
  EXPECT_EQ(result(model, {.steps = {halve, mean}}, input), (Floats{4, 8, 12}));
}

TEST(Preprocessing, TransposesByAnOrderOfAxesWithoutAnyLayout) {
  const Tensor input = random_tensor({4, 2, 3}, 1, 0, 1);
  EXPECT_EQ(result(relu_model({{2, 3, 4}}), {.steps = {step::Transpose{{1, 2, 0}}}}, {input}),
            to_floats(transposed(input, {1, 2, 0})));
}

TEST(Preprocessing, ResizesAnySizeToTheModels) {
  const Model model = image_model({1, 1, 1, 4}, "NCHW");
  const auto resized = [&](step::Resize::Method method) {
    return result(model,
                  {.height = Dimension(), .width = Dimension(), .steps = {step::Resize{method}}},
                  {Tensor::of<float>({1, 1, 1, 2}, {100, 228})});
  };
  EXPECT_EQ(resized(step::Resize::kNearest), (Floats{100, 100, 228, 228}));
  EXPECT_EQ(resized(step::Resize::kLinear), (Floats{100, 132, 196, 228}));
  // Keys' kernel with a = -0.75, whose weights here are multiples of 1/256.
  EXPECT_EQ(resized(step::Resize::kCubic), (Floats{86.5, 129, 199, 241.5}));
}

TEST(Preprocessing, CropsWithEndsThatCountFromTheEnd) {
  EXPECT_EQ(result(relu_model({{1, 2}}),
                   {.shape = PartialShape{2, 4}, .steps = {step::Crop{{1, 1}, {2, -1}}}},
                   {Tensor::of<float>({2, 4}, {0, 1, 2, 3, 4, 5, 6, 7})}),
            (Floats{5, 6}));
}

TEST(Preprocessing, ConvertsBetweenPackedColourFormats) {
  const auto converted = [](ColorFormat from, ColorFormat to, const std::vector<uint8_t>& pixel) {
    return result(image_model({1, to == kGrey ? 1 : 3, 1, 1}, "NCHW"),
                  {.dtype = DType::kUInt8,
                   .layout = Layout("NHWC"),
                   .color = from,
                   .steps = {step::ConvertColor{to}}},
                  {pixels({1, 1, 1, std::ssize(pixel)}, pixel)});
  };
  EXPECT_EQ(converted(kBgr, kRgb, {1, 2, 3}), (Floats{3, 2, 1}));
  EXPECT_EQ(converted(kRgbx, kRgb, {1, 2, 3, 9}), (Floats{1, 2, 3}));
  EXPECT_EQ(converted(kRgbx, kBgr, {1, 2, 3, 9}), (Floats{3, 2, 1}));
  EXPECT_EQ(converted(kBgrx, kBgr, {1, 2, 3, 9}), (Floats{1, 2, 3}));
  EXPECT_EQ(converted(kGrey, kRgb, {7}), (Floats{7, 7, 7}));
  EXPECT_EQ(converted(kBgr, kGrey, {10, 100, 200}), (Floats{120}));  // 59.8 + 58.7 + 1.14
}

// A picture of 4x2 whose left half is red, (81,90,240), and whose right half is blue, (41,240,110).
TEST(Preprocessing, ConvertsYuvInAnyNumberOfPlanes) {
  const std::vector<uint8_t> luma = {81, 81, 41, 41, 81, 81, 41, 41};
  const auto one_plane = [&](std::vector<uint8_t> chroma) {
    chroma.insert(chroma.begin(), luma.begin(), luma.end());
    return pixels({1, 3, 4, 1}, chroma);
  };
  const Tensor y = pixels({1, 2, 4, 1}, luma);
  const std::pair<ColorFormat, std::vector<Tensor>> cases[] = {
      {kNv12, {one_plane({90, 240, 240, 110})}},
      {kI420, {one_plane({90, 240, 240, 110})}},
      {kNv12TwoPlanes, {y, pixels({1, 1, 2, 2}, {90, 240, 240, 110})}},
      {kI420ThreePlanes, {y, pixels({1, 1, 2, 1}, {90, 240}), pixels({1, 1, 2, 1}, {240, 110})}}};
  const Floats row = {254, 0, 0, 254, 0, 0, 0, 0, 255, 0, 0, 255};
  Floats expected = row;
  expected.insert(expected.end(), row.begin(), row.end());
  for (const auto& [format, planes] : cases) {
    Preprocessing how{.dtype = DType::kUInt8, .color = format, .steps = {step::ConvertColor{kRgb}}};
    EXPECT_EQ(result(image_model({1, 2, 4, 3}, "NHWC"), how, planes), expected);
    how.height = how.width = Dimension();
    EXPECT_EQ(result(image_model({1, 2, 4, 3}, "NHWC"), how, planes), expected);
  }
}

TEST(Preprocessing, InterleavesChromaInNv12ButNotInI420) {
  const auto converted = [](ColorFormat format, std::vector<uint8_t> bytes) {
    bytes.insert(bytes.begin(), 8, 128);
    return result(image_model({1, 3, 2, 4}, "NCHW"),
                  {.dtype = DType::kUInt8, .color = format, .steps = {step::ConvertColor{kBgr}}},
                  {pixels({1, 3, 4, 1}, bytes)});
  };
  EXPECT_EQ(converted(kNv12, {100, 140, 120, 160}), converted(kI420, {100, 120, 140, 160}));
  EXPECT_NE(converted(kNv12, {100, 140, 120, 160}), converted(kI420, {100, 140, 120, 160}));
}

TEST(Preprocessing, TakesCameraFramesOfAnySize) {
  const Floats red = result(
      image_model({1, 3, 1, 2}, "NCHW"),
      {.dtype = DType::kUInt8,
       .height = Dimension(),
       .width = Dimension(),
       .color = kNv12TwoPlanes,
       .steps = {step::ConvertColor{kRgb}, step::ConvertType{}, step::Resize{}, step::Scale{{2}}}},
      {pixels({1, 2, 2, 1}, {81, 81, 81, 81}), pixels({1, 1, 1, 2}, {90, 240})});
  EXPECT_EQ(red, (Floats{127, 127, 0, 0, 0, 0}));
}

TEST(Preprocessing, RefusesStepsThatCannotWork) {
  const Model model = image_model({1, 3, 3, 4}, "NCHW");
  const std::pair<Preprocessing, const char*> cases[] = {
      {{.dtype = DType::kUInt8, .steps = {step::Mean{{1}}}}, "needs floats"},
      {{.steps = {step::Mean{{1, 2}}}}, "3 channels"},
      {{.steps = {step::Scale{{0}}}}, "cannot be 0"},
      {{.steps = {step::Transpose{{0, 0, 1, 2}}}}, "not an order"},
      {{.steps = {step::Crop{{0}, {1}}}}, "4 axes"},
      {{.steps = {step::ConvertColor{}}}, "colour format"},
      {{.height = Dimension(8)}, "the model takes float32[1,3,3,4]"},
      {{.color = kNv12, .steps = {step::ConvertColor{}}}, "even height"},
      {{.height = Dimension(4), .color = kNv12}, "convert the YUV"}};
  for (const auto& test : cases) {
    EXPECT_TRUE(refuses([&] { add_preprocessing(model, "a", test.first); }, {"'a'", test.second}));
  }
  EXPECT_TRUE(refuses(
      [] {
        add_preprocessing(relu_model({{1, 3}}), "", {.steps = {step::Mean{{1, 2, 3}}}});
      },
      {"axis C", "layout"}));
}

TEST(Postprocessing, TransposesRoundsAndSaturates) {
  Model model = relu_model({{2, 2}});
  model.set_layout("a_out", Layout("NC"));
  model = add_postprocessing(model, "a_out", {.dtype = DType::kUInt8, .layout = Layout("CN")});
  const Tensor output = run(model, {Tensor::of<float>({2, 2}, {0.4F, 1.6F, 300, 7})})[0];
  EXPECT_TRUE(identical(output, pixels({2, 2}, {0, 255, 2, 7})));
}

Model convolution_model(const Ints& pads) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DType::kFloat32, Dims{1, 3, 6, 6}});
  const ValueId weights = builder.constant(random_tensor({4, 3, 3, 3}, 1));
  graph.add_output("y", builder.add(ops::Conv{.window = {.pads = pads}}, {x, weights}));
  return model_of(graph);
}

Sample picture(int64_t channels = 3) {
  return {.inputs = {{random_tensor({9, 12, channels}, 2, 0, 255, DType::kUInt8),
                      SampleInput::Kind::kImage}}};
}

Tensor infer(const Model& model, const Sample& sample) {
  return InferRequest(compile(model, {.threads = 1})).run_sample(sample)[0];
}

TEST(Embedding, GivesTheSameResultAtPaddedBordersToo) {
  for (const int64_t pad : {0, 1}) {
    Model model = convolution_model(Ints(4, pad));
    model.set_image_options("x", {{"preset", "imagenet"}, {"channel-order", "bgr"}});
    const Model embedded = embed_image_options(model);
    EXPECT_EQ(to_string(embedded.inputs()[0]), "uint8[1,6,6,3]");
    // Folding reorders a few float operations.
    EXPECT_TRUE(near(infer(embedded, picture()), infer(model, picture()), 1e-5));
  }
}

TEST(Embedding, FoldsIntoAConvolutionWithoutPadding) {
  Model model = convolution_model({});
  model.set_image_options("x", {{"preset", "imagenet"}});
  const auto operators =
      summarize(with_graph(model, engine_graph(embed_image_options(model)))).operators;
  EXPECT_EQ(operators,
            (std::map<std::string, int64_t>{{"Cast", 1}, {"Conv", 1}, {"Transpose", 1}}));
}

TEST(Embedding, NeverNormalisesTwice) {
  Model model = convolution_model({});
  model.set_image_options("x", {{"preset", "imagenet"}});
  Model embedded = embed_image_options(embed_image_options(model));
  embedded.set_image_options("x", {{"preset", "imagenet"}});
  EXPECT_TRUE(refuses([&] { embedded.set_image_options("x", {{"range", "0to1"}}); }, {"built in"}));
  EXPECT_TRUE(near(infer(embedded, picture()), infer(model, picture()), 1e-5));
}

TEST(Embedding, FeedsAQuantizedInputAsImagesAre) {
  for (const ImageOptions& options : {ImageOptions{}, ImageOptions{{"range", "0to1"}}}) {
    Graph graph;
    Builder b(graph);
    const ValueId x = graph.add_input("x", {DType::kInt8, Dims{1, 4, 4, 1}});
    graph.add_output(
        "y", b.add(ops::DequantizeLinear{}, {x, b.scalar(0.003), b.scalar(-100, DType::kInt8)}));
    Model model = model_of(graph);
    model.set_image_options("x", options);
    // A pixel on a rounding tie may land one of the 228 steps away.
    EXPECT_TRUE(
        near(infer(embed_image_options(model), picture(1)), infer(model, picture(1)), 0.005));
  }
}

TEST(Embedding, NeedsAnInputThatLooksLikeAnImage) {
  EXPECT_TRUE(refuses([] { embed_image_options(relu_model({{1, 100}})); }, {"`layout`"}));
}

}  // namespace
}  // namespace octavo::testing
