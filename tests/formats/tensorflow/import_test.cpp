// Names, cuts and refusals. Results are compared with TensorFlow's in tests/e2e.
#include "formats/tensorflow/import.h"

#include <fmt/core.h>

#include <random>

#include "base/files/file.h"
#include "interp/interpreter.h"
#include "octavo/error.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using testing::near;
using testing::refuses;

std::string attribute(std::string_view key, std::string_view value) {
  return fmt::format("attr {{ key: '{}' value {{ {} }} }} ", key, value);
}

std::string fields(std::string_view name, std::string_view op, const Strings& inputs,
                   std::string_view attributes) {
  std::string text = fmt::format("name: '{}' op: '{}' {}", name, op, attributes);
  for (const std::string& input : inputs) text += fmt::format(" input: '{}'", input);
  return text;
}

std::string node(std::string_view name, std::string_view op, const Strings& inputs,
                 std::string_view attributes = {}) {
  return fmt::format("node {{ {} }}\n", fields(name, op, inputs, attributes));
}

std::string shape(const Ints& sizes) {
  std::string text = "{ ";
  for (const int64_t size : sizes) text += fmt::format("dim {{ size: {} }} ", size);
  return text + '}';
}

std::string input(std::string_view name, const Ints& sizes, std::string_view type = "DT_FLOAT") {
  return node(name, "Placeholder", {},
              attribute("dtype", fmt::format("type: {}", type)) +
                  attribute("shape", "shape " + shape(sizes)));
}

std::string constant(std::string_view name, const Ints& sizes, std::string_view values) {
  const std::string tensor =
      fmt::format("tensor {{ dtype: DT_FLOAT tensor_shape {} {} }}", shape(sizes), values);
  return node(name, "Const", {}, attribute("value", tensor));
}

std::string pool(std::string_view name, const std::string& x, std::string_view format,
                 std::string_view size = "1, 1, 1, 1") {
  return node(name, "MaxPool", {x},
              attribute("ksize", fmt::format("list {{ i: [{}] }}", size)) +
                  attribute("strides", "list { i: [1, 1, 1, 1] }") +
                  attribute("padding", "s: 'VALID'") +
                  attribute("data_format", fmt::format("s: '{}'", format)));
}

Graph import_text(const std::string& text, const ImportOptions& options = {}) {
  const testing::TempFolder folder;
  return import_tensorflow(folder.write("graph.pbtxt", text), options);
}

Strings names_of(const std::vector<Port>& ports) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

TEST(TensorFlow, RepeatsTheLastValueOfAConstant) {
  const Graph graph =
      import_text(input("x", {4}) + constant("c", {4}, "float_val: [1, 2]") +
                  constant("zeros", {4}, "") + node("y", "AddN", {"x", "c", "zeros"}));
  const Tensor y = interpret(graph, {Tensor::of<float>({4}, {0, 0, 0, 1})})[0];
  EXPECT_TRUE(near(y, Tensor::of<float>({4}, {1, 2, 2, 3}), 0));
}

TEST(TensorFlow, TakesWhatNothingReadsForTheOutputs) {
  const Graph graph =
      import_text(input("x", {2}) + input("unused", {2}) + constant("stray", {}, "") +
                  node("a", "Relu", {"x"}) + node("b", "Tanh", {"a:0"}) + node("c", "Neg", {"a"}) +
                  node("log", "HistogramSummary", {"stray", "c"}) + node("all", "NoOp", {"^b"}));
  EXPECT_EQ(names_of(graph.inputs()), Strings{"x"});
  EXPECT_EQ(names_of(graph.outputs()), (Strings{"b", "c"}));
}

TEST(TensorFlow, OptionsMayNumberTheFirstOutput) {
  const Graph graph = import_text(
      input("x", {-1, 2}) + node("a", "Relu", {"x"}) +
          node("rows", "Unpack", {"a"}, attribute("num", "i: 3")),
      {.inputs = {"a:0"}, .outputs = {"rows:0", "rows:2"}, .shapes = {{"a:0", {3, 2}}}});
  EXPECT_EQ(names_of(graph.inputs()), Strings{"a"});
  EXPECT_EQ(to_string(graph.type(graph.inputs()[0].value)), "float32[3,2]");
  EXPECT_EQ(names_of(graph.outputs()), (Strings{"rows", "rows:2"}));
}

TEST(TensorFlow, AnEmptyShapeIsUnknownInOldGraphsAndAScalarInNewOnes) {
  const auto type_in = [](int version) {
    const Graph graph = import_text(input("x", {}) + node("y", "Relu", {"x"}) +
                                    fmt::format("versions {{ producer: {} }}", version));
    return to_string(graph.type(graph.inputs()[0].value));
  };
  EXPECT_EQ(type_in(21), "float32[...]");
  EXPECT_EQ(type_in(22), "float32[]");
}

TEST(TensorFlow, APlaceholderWithADefaultIsAnInputOnlyIfNamed) {
  const std::string text =
      input("x", {2}) + constant("two", {}, "float_val: 2") +
      node("gain", "PlaceholderWithDefault", {"two"}, attribute("dtype", "type: DT_FLOAT")) +
      node("y", "Mul", {"x", "gain"});
  EXPECT_EQ(names_of(import_text(text).inputs()), Strings{"x"});
  EXPECT_EQ(names_of(import_text(text, {.inputs = {"x", "gain"}}).inputs()),
            (Strings{"x", "gain"}));
}

TEST(TensorFlow, MarksALayoutOnlyWhereAnOperatorProvesIt) {
  const Graph graph =
      import_text(input("a", {1, 3, 3, 3}) + input("b", {1, 3, 3, 3}) + input("c", {1, 3, 3, 3}) +
                  node("scaled", "Tanh", {"a"}) + pool("last", "scaled", "NHWC") +
                  pool("first", "b", "NCHW") + node("neither", "Relu", {"c"}));
  for (const std::vector<Port>* ports : {&graph.inputs(), &graph.outputs()}) {
    Strings layouts;
    for (const Port& port : *ports) layouts.push_back(port.layout);
    EXPECT_EQ(layouts, (Strings{"NHWC", "", ""}));
  }
}

TEST(TensorFlow, ListsAllThatIsNotSupported) {
  const std::string text =
      input("x", {1, 3, 3, 3}) + input("flag", {}, "DT_BOOL") + node("a", "Zeta", {"x", "x"}) +
      node("b", "Relu", {"x"}, attribute("slope", "f: 2")) + pool("c", "x", "NHWC", "1, 1, 1, 3") +
      node("fork", "Switch", {"x", "flag"}) + node("d", "Merge", {"fork", "x"});
  EXPECT_TRUE(refuses([&] { import_text(text); },
                      {"'a' (Zeta)", "'b' (Relu): attribute 'slope'", "'c' (MaxPool): ksize on",
                       "'fork' (Switch): it is not part of a whole conditional"}));
}

TEST(TensorFlow, RefusesMalformedGraphs) {
  const std::string x = input("x", {2});
  const std::string call = fields("y", "again", {"x"}, "");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {x + "node { name: }", "line 2"},
      {"\x01\x02\x03", "not a TensorFlow graph"},
      {x + x, "two nodes are named 'x'"},
      {x + node("y", "Relu", {"z"}), "'z' is read, but nothing defines it"},
      {x + node("y", "Relu", {"x:99999999999999999999"}), "nothing defines it"},
      {x + node("y", "Sub", {"x"}), "node 'y' (Sub)"},
      {x + node("a", "Identity", {"a"}) + node("y", "Mul", {"x", "a"}), "cycle"},
      {x + constant("c", {1}, "float_val: [1, 2]") + node("y", "Add", {"x", "c"}), "2 values"},
      {x + constant("c", {1LL << 40}, "") + node("y", "Add", {"x", "c"}), "node 'c'"},
      {x + node("y", "Unpack", {"x"}, attribute("num", "i: -1")), "-1 outputs"},
      {x + node("w", "VariableV2", {}) + node("y", "Add", {"x", "w"}), "`weights`"},
      {x + node("y", "again", {"x"}) +
           "library { function { signature { name: 'again' input_arg { name: 'x' } "
           "output_arg { name: 'out' } } node_def { " +
           call + " } ret { key: 'out' value: 'y:out:0' } } }",
       "'again' is recursive"},
  };
  for (const auto& test : cases) {
    EXPECT_TRUE(refuses([&] { import_text(test.first); }, {test.second})) << test.first;
  }
}

TEST(TensorFlow, ADamagedFileLoadsOrIsRefused) {
  const std::string saved =
      testing::shared_path("format-cases/tf-containers/regression/checkpoint");
  OCTAVO_SKIP_WITHOUT(saved);
  const MappedFile original(saved + "/model.meta");
  const testing::TempFolder folder;
  std::mt19937 random(4);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes(original.text());
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      import_tensorflow(folder.write("model.meta", bytes), {.weights = saved + "/model"});
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::kInternal) << "trial " << trial << ": " << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace octavo
