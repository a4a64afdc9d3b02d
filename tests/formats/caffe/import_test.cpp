// What is read and what is refused. tests/e2e/formats/test_caffe.py checks the layers' numbers.
#include "formats/caffe/import.h"

#include <random>

#include "base/dtype.h"
#include "base/files/file.h"
#include "base/strided_copy.h"
#include "interp/interpreter.h"
#include "ir/print.h"
#include "octavo/error.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using testing::refuses;

constexpr const char* kInput = R"(input: "x" input_shape { dim: [1, 2, 4, 4] })";
constexpr const char* kConv = R"(
    layer { name: "conv" type: "Convolution" bottom: "x" top: "c"
            convolution_param { num_output: 3 kernel_size: 3 weight_filler { type: "xavier" } } })";
constexpr const char* kRelu = R"(layer { name: "relu" type: "ReLU" bottom: "c" top: "c" })";

class Caffe : public ::testing::Test {
 protected:
  Graph load(const std::string& layers, const ImportOptions& options = {.random_weights = true}) {
    return import_caffe(folder_.write("net.prototxt", kInput + layers), options);
  }

  ::testing::AssertionResult refused(const std::string& layers,
                                     std::initializer_list<std::string_view> parts) {
    return refuses([&] { load(layers); }, parts);
  }

  testing::TempFolder folder_;
};

TEST_F(Caffe, ABlobsNameMeansItsFinalValue) {
  const std::string layers = std::string(kConv) + kRelu;
  const Graph whole = load(layers);
  EXPECT_EQ(op_names(whole), "Conv Relu");
  EXPECT_EQ(whole.outputs()[0].name, "c");
  EXPECT_EQ(whole.inputs()[0].layout, "NCHW");
  const Graph cut = load(layers, {.random_weights = true, .outputs = {"conv"}});
  EXPECT_EQ(op_names(cut), "Conv");
  EXPECT_EQ(cut.outputs()[0].name, "c@conv");
}

TEST_F(Caffe, AnInputKeepsItsNameWhenALayerOverwritesIt) {
  const Graph graph = load(R"(layer { name: "r" type: "ReLU" bottom: "x" top: "x" })");
  EXPECT_EQ(graph.inputs()[0].name, "x");
  EXPECT_EQ(graph.outputs()[0].name, "x@r");
}

TEST_F(Caffe, ATrainingNetworkGivesItsTestPhaseWithWarnings) {
  const std::string path = folder_.write("train.prototxt", std::string(R"(
      layer { name: "a" type: "Data" top: "x" top: "label" include { phase: TRAIN } }
      layer { name: "b" type: "Data" top: "x" top: "label" include { phase: TEST }
              data_param { source: "db" } transform_param { scale: 0.5 } })") +
                                                               kConv + R"(
      layer { name: "noise" type: "Python" bottom: "c" top: "c" exclude { phase: TEST } }
      layer { name: "debug" type: "TanH" bottom: "c" top: "c" include { stage: "debug" } }
      layer { name: "loss" type: "SoftmaxWithLoss" bottom: "c" bottom: "label" top: "loss" })");
  Strings warnings;
  ImportOptions options{.random_weights = true, .shapes = {{"", {1, 2, 4, 4}}}};
  options.observer.warning = [&](std::string_view text) { warnings.emplace_back(text); };
  const Graph graph = import_caffe(path, options);
  EXPECT_EQ(op_names(graph), "Conv");
  EXPECT_EQ(graph.inputs().size(), 1);
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_TRUE(warnings[0].starts_with("data layer 'b'"));
  EXPECT_TRUE(warnings[1].starts_with("layer 'loss'"));
}

TEST_F(Caffe, UnknownLayersAndSettingsAreRefusedTogetherAndCanBeCutOff) {
  const std::string layers = std::string(kConv) + R"(
      layer { name: "p" type: "Proposal" bottom: "c" top: "p" proposal_param { ratio: 0.5 } }
      layer { name: "r" type: "ReLU" bottom: "c" top: "r" relu_param { cap: 6 } extra_param {} })";
  EXPECT_TRUE(refused(layers, {"'p' (Proposal)", "'relu_param.cap'", "'extra_param'"}));
  EXPECT_EQ(op_names(load(layers, {.random_weights = true, .outputs = {"c"}})), "Conv");
}

TEST_F(Caffe, BadTextIsRefusedWithItsPlace) {
  EXPECT_TRUE(refused("\nlayer { name: }", {"line 2", "a value"}));
  EXPECT_TRUE(refused("\nlayer { name: \"a\"", {"the end of the file"}));
  EXPECT_TRUE(refused("", {"no layers"}));
  std::string nested;
  for (int i = 0; i < 100000; ++i) nested += " a {";
  EXPECT_TRUE(refused(nested, {"too deeply"}));
  EXPECT_TRUE(refused(R"(layer { name: "s" type: "Softmax" bottom: "x" top: "y"
                                 softmax_param { axis: 1.5 } })",
                      {"'s'", "'axis' is '1.5'"}));
  EXPECT_TRUE(refused(kRelu, {"reads 'c'"}));
}

TEST_F(Caffe, MissingWeightsAreAnErrorUnlessRandomOnesAreAskedFor) {
  EXPECT_TRUE(refuses([&] { load(kConv, {}); }, {"'conv'", "`weights`"}));
  const Tensor x = testing::random_tensor({1, 2, 4, 4}, 1);
  const Tensor y = interpret(load(kConv), {x})[0];
  EXPECT_NE(to_floats(y)[0], 0);
  EXPECT_TRUE(identical(y, interpret(load(kConv), {x})[0]));
}

TEST_F(Caffe, WeightsThatAreDamagedOrAmbiguousAreRefusedByName) {
  folder_.write("a.caffemodel", "\xff\xff\xff");
  EXPECT_TRUE(refused(kConv, {"a.caffemodel", "damaged"}));
  folder_.write("b.caffemodel", "");
  EXPECT_TRUE(refused(kConv, {"a.caffemodel", "b.caffemodel", "`weights`"}));
  EXPECT_TRUE(refuses([&] { load(kConv, {.weights = folder_.path("b.caffemodel")}); },
                      {"b.caffemodel has 0 arrays"}));
}

TEST_F(Caffe, ArraysMayStandInTheText) {
  const auto scale = [](const std::string& blob) {
    return R"(layer { name: "s" type: "Scale" bottom: "x" top: "y" blobs { )" + blob + "} }";
  };
  const Tensor ones = from_doubles(DType::kFloat32, {1, 2, 4, 4}, std::vector<double>(32, 1));
  const Floats y =
      to_floats(interpret(load(scale("shape { dim: 2 } data: [2, -3e0f]"), {}), {ones})[0]);
  EXPECT_EQ(y.front(), 2);
  EXPECT_EQ(y.back(), -3);
  EXPECT_TRUE(refused(scale("shape { dim: 3 } data: [1, 2, 3]"), {"[3]", "needs [2]"}));
}

TEST_F(Caffe, PriorsLoseTheFractionsOfTheirSizes) {
  const Graph graph = load(R"(layer { name: "p" type: "PriorBox" bottom: "x" bottom: "x" top: "p"
                                      prior_box_param { min_size: 2.9 } })");
  const Floats corners = to_floats(*graph.constant(graph.outputs()[0].value));
  EXPECT_EQ(Floats(corners.begin(), corners.begin() + 4), (Floats{-0.125, -0.125, 0.375, 0.375}));
}

TEST_F(Caffe, AWindowThatCaffeWouldFillWithGarbageIsRefused) {
  EXPECT_TRUE(refused(R"(layer { name: "p" type: "Pooling" bottom: "x" top: "p"
                                 pooling_param { kernel_size: 1 stride: 2 } })",
                      {"outside the input"}));
}

TEST_F(Caffe, DamagedFilesLoadOrAreRefused) {
  const std::string network = testing::shared_path("models/mtcnn-caffe/det1.prototxt");
  OCTAVO_SKIP_WITHOUT(network);
  const std::string weights = testing::shared_path("models/mtcnn-caffe/det1.caffemodel");
  std::mt19937 random(1);
  int refusals = 0;
  for (int round = 0; round < 400; ++round) {
    const bool in_text = round % 2 == 0;
    std::string bytes(MappedFile(in_text ? network : weights).text());
    const size_t at = in_text ? bytes.find_first_of("0123456789{}", random() % (bytes.size() - 9))
                              : random() % 400;
    bytes[at] = static_cast<char>(in_text ? '0' + random() % 10 : random());
    const std::string damaged = folder_.write("damaged", bytes);
    try {
      import_caffe(in_text ? damaged : network, {.weights = in_text ? weights : damaged});
    } catch (const Error& error) {
      ASSERT_NE(error.kind(), ErrorKind::kInternal) << "round " << round << ": " << error.what();
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

}  // namespace
}  // namespace octavo
