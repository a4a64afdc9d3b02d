// What is read and what is refused. tests/e2e/formats/test_openvino.py checks the layers' numbers.
#include "formats/openvino/import.h"

#include <random>

#include "base/dtype.h"
#include "base/files/file.h"
#include "formats/common/metadata/model_info.h"
#include "interp/interpreter.h"
#include "ir/print.h"
#include "octavo/error.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using testing::refuses;

// y = x * 2, with a half-precision constant.
constexpr const char* kModel = R"(<net version="11"><layers>
  <layer id="0" name="in" type="Parameter" version="opset1">
    <data shape="1,3" element_type="f32"/>
    <output><port id="0" names="x"><dim>1</dim><dim>3</dim>
      <rt_info><attribute name="layout" layout="[N,C]"/></rt_info></port></output></layer>
  <layer id="1" name="two" type="Const" version="opset1">
    <data element_type="f16" shape="" offset="0" size="2"/>
    <output><port id="0"/></output></layer>
  <layer id="2" name="product" type="Multiply" version="opset1">
    <data auto_broadcast="numpy"/>
    <input><port id="0"><dim>1</dim><dim>3</dim></port><port id="1"/></input>
    <output><port id="2" names="z,y\,1"><dim>1</dim><dim> 3</dim></port></output></layer>
  <layer id="3" name="out" type="Result" version="opset1">
    <input><port id="0"><rt_info><attribute name="layout" layout="[BATCH,...]"/></rt_info></port></input>
  </layer></layers><edges>
  <edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
  <edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
  <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
  </edges><rt_info><model_info><labels value="cat hot_dog"/></model_info>
  <framework><stride value="32"/></framework></rt_info></net>)";

using Edits = std::initializer_list<std::pair<std::string_view, std::string_view>>;

class OpenVino : public ::testing::Test {
 protected:
  OpenVino() { folder_.write("net.bin", {"\x00\x40", 2}); }

  Graph load(Edits edits = {}, const ImportOptions& options = {}) {
    std::string text = kModel;
    for (const auto& [from, to] : edits) text.replace(text.find(from), from.size(), to);
    return import_openvino(folder_.write("net.xml", text), options);
  }

  ::testing::AssertionResult refused(std::string_view from, std::string_view to,
                                     std::initializer_list<std::string_view> parts) {
    return refuses([&] { load({{from, to}}); }, parts);
  }

  static Floats run(const Graph& graph) {
    return to_floats(interpret(graph, {Tensor::of<float>({1, 3}, {1, 2, 3})})[0]);
  }

  testing::TempFolder folder_;
};

TEST_F(OpenVino, ReadsNamesLayoutsAndMetadata) {
  const Graph graph = load();
  EXPECT_EQ(run(graph), (Floats{2, 4, 6}));
  EXPECT_EQ(graph.inputs()[0].name, "x");
  EXPECT_EQ(graph.inputs()[0].layout, "NC");
  EXPECT_EQ(graph.outputs()[0].name, "y,1");
  EXPECT_EQ(graph.outputs()[0].layout, "[BATCH,...]");
  EXPECT_EQ(graph.metadata.at(kClassNamesKey), "cat\nhot_dog");
  EXPECT_EQ(graph.metadata.at("stride"), "32");
  EXPECT_EQ(op_names(graph), "Mul");
}

TEST_F(OpenVino, ATensorAnswersToAnyOfItsNamesAndToItsLayers) {
  EXPECT_EQ(load({}, {.outputs = {"z"}}).outputs()[0].name, "z");
  EXPECT_EQ(load({}, {.outputs = {"product"}}).outputs()[0].name, "y,1");
}

TEST_F(OpenVino, InputsMayBeOpenOrResized) {
  const auto output_of = [](const Graph& graph) {
    return to_string(graph.type(graph.outputs()[0].value));
  };
  EXPECT_EQ(output_of(load({{"1,3", "?,1..8"}})), "float32[?,?]");
  EXPECT_EQ(output_of(load({{"1,3", "..."}})), "float32[...]");
  EXPECT_EQ(output_of(load({}, {.shapes = {{"x", {5, 7}}}})), "float32[5,7]");
}

TEST_F(OpenVino, AFakeQuantizeWithAnEmptyRangeIsAThreshold) {
  const Graph graph =
      load({{"Multiply", "FakeQuantize"},
            {"auto_broadcast=\"numpy\"", "levels=\"2\""},
            {R"(<port id="1"/>)", R"(<port id="1"/><port id="3"/><port id="4"/><port id="5"/>)"},
            {"</edges>", R"(<edge from-layer="1" from-port="0" to-layer="2" to-port="3"/>
                       <edge from-layer="1" from-port="0" to-layer="2" to-port="4"/>
                       <edge from-layer="0" from-port="0" to-layer="2" to-port="5"/></edges>)"}});
  EXPECT_EQ(run(graph), (Floats{2, 2, 3}));
}

TEST_F(OpenVino, RefusesWhatItDoesNotHandle) {
  EXPECT_TRUE(refused("\"11\"", "\"7\"", {"IR version 7"}));
  EXPECT_TRUE(refused("Multiply", "Proposal", {"'product' (Proposal)"}));
  EXPECT_TRUE(
      refused(R"(Multiply" version="opset1)", R"(Multiply" version="extension)", {"(Multiply)"}));
  EXPECT_TRUE(refused("auto_broadcast", "saturate", {"'saturate'"}));
  EXPECT_TRUE(refused("numpy", "pdpd", {"'pdpd'"}));
  EXPECT_TRUE(refused("f16", "nf4", {"'nf4'"}));
  EXPECT_TRUE(refused("<edges>", "<pre-process><channel/></pre-process><edges>", {"`mean`"}));
  EXPECT_TRUE(refused("<dim> 3", "<dim>4", {"[1,4]", "[1,3]"}));
}

TEST_F(OpenVino, RefusesBrokenFiles) {
  EXPECT_TRUE(refused("</layers>", "", {"line ", "damaged"}));
  EXPECT_TRUE(refused("from-layer=\"1\"", "from-layer=\"9\"", {"layer 9"}));
  EXPECT_TRUE(refused("to-port=\"1\"", "to-port=\"7\"", {"port 7"}));
  EXPECT_TRUE(refused("to-port=\"1\"", "to-port=\"0\"", {"no edge"}));
  EXPECT_TRUE(refused("layer id=\"1\"", "layer id=\"0\"", {"the id 0"}));
  EXPECT_TRUE(
      refused(R"(from-layer="1" from-port="0")", R"(from-layer="2" from-port="2")", {"cycle"}));
  EXPECT_TRUE(refused("offset=\"0\"", "offset=\"1\"", {"'two'", "net.bin"}));
  EXPECT_TRUE(refused("shape=\"\"", "shape=\"9\"", {"cannot hold"}));
  EXPECT_TRUE(refuses([&] { load({}, {.weights = "absent.bin"}); }, {"absent.bin", "`weights`"}));
}

TEST_F(OpenVino, DamagedFilesLoadOrAreRefused) {
  const std::string stem = testing::shared_path("models/squeezenet11-openvino/squeezenet1.1");
  OCTAVO_SKIP_WITHOUT(stem + ".xml");
  std::mt19937 random(1);
  int refusals = 0;
  for (int round = 0; round < 60; ++round) {
    std::string text(MappedFile(stem + ".xml").text());
    const size_t setting = text.find("<data ", random() % (text.size() / 2));
    text[text.find_first_of("0123456789", setting + random() % 60)] =
        static_cast<char>('0' + random() % 10);
    try {
      import_openvino(folder_.write("damaged.xml", text), {.weights = stem + ".bin"});
    } catch (const Error& error) {
      ASSERT_NE(error.kind(), ErrorKind::kInternal) << "round " << round << ": " << error.what();
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

}  // namespace
}  // namespace octavo
