#include "formats/tflite/import.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/files/file.h"
#include "compile/compile.h"
#include "interp/interpreter.h"
#include "ir/verify.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"
#include "passes/optimize.h"
#include "runtime/request.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using testing::near;
using testing::refuses;
using testing::shared_path;

// Rounding in float32, with room for a few hundred terms in another order.
constexpr double kTolerance = 1e-4;

const std::string kQuantizedModel = shared_path("models/mnist-tflite/mnist_valid_q.tflite");

// The cases store raw elements after one leading byte.
Tensor read_case_tensor(const std::string& path, const TensorType& type) {
  return Tensor::from_bytes(type.dtype, type.shape(), MappedFile(path).bytes().subspan(1));
}

void check_case(const std::string& stem) {
  const Graph graph = import_tflite(stem + ".tflite", {});
  verify(graph);
  std::vector<Tensor> inputs;
  for (const Port& port : graph.inputs()) {
    inputs.push_back(
        read_case_tensor(fmt::format("{}.inp{}", stem, inputs.size()), graph.type(port.value)));
  }
  Graph optimized = graph;
  optimize(optimized);
  Request engine(compile(optimized));
  for (const std::vector<Tensor>& outputs : {interpret(graph, inputs), engine.run(inputs)}) {
    EXPECT_FALSE(std::filesystem::exists(fmt::format("{}.out{}", stem, outputs.size())));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorType& type = graph.type(graph.outputs()[i].value);
      EXPECT_TRUE(
          near(outputs[i], read_case_tensor(fmt::format("{}.out{}", stem, i), type), kTolerance));
    }
  }
}

TEST(ImportTfLite, MatchesTheExpectedOutputsOfSingleOperators) {
  const std::string folder = shared_path("format-cases/tflite-ops");
  OCTAVO_SKIP_WITHOUT(folder);
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".tflite") continue;
    SCOPED_TRACE(entry.path().string());
    EXPECT_NO_THROW(check_case(std::filesystem::path(entry).replace_extension().string()));
    ++cases;
  }
  EXPECT_EQ(cases, 62);
}

TEST(ImportTfLite, KeepsIntegerPortsAndTheirLayout) {
  OCTAVO_SKIP_WITHOUT(kQuantizedModel);
  const Graph graph = import_tflite(kQuantizedModel, {});
  const Port& input = graph.inputs().at(0);
  EXPECT_EQ(to_string(graph.type(input.value)), "int8[?,28,28,1]");
  EXPECT_EQ(input.layout, "NHWC");
  EXPECT_TRUE(graph.consumers()[input.value.index].at(0)->op.is<ops::DequantizeLinear>());
  EXPECT_TRUE(graph.produced_by<ops::QuantizeLinear>(graph.outputs().at(0).value));
  EXPECT_EQ(graph.outputs()[0].layout, "");
}

TEST(ImportTfLite, KeepsWeightsAsIntegersBehindOneDequantizer) {
  OCTAVO_SKIP_WITHOUT(kQuantizedModel);
  const Graph graph = import_tflite(kQuantizedModel, {});
  const auto stored_type = [&](ValueId value) -> std::string {
    const Node* node = graph.produced_by<ops::DequantizeLinear>(value);
    const Tensor* stored = node != nullptr ? graph.constant(node->input(0)) : nullptr;
    return stored != nullptr ? to_string(type_of(*stored)) : "";
  };
  Strings found;
  for (const Node& node : graph.nodes()) {
    if (node.op.is<ops::Conv, ops::MatMul>()) found.push_back(stored_type(node.input(1)));
    if (node.op.is<ops::Conv>()) found.push_back(stored_type(node.input(2)));
  }
  EXPECT_EQ(found, (Strings{"int8[4,1,3,3]", "int32[4]", "int8[8,4,3,3]", "int32[8]",
                            "int8[16,8,3,3]", "int32[16]", "int8[16,10]"}));
}

TEST(ImportTfLite, RefusesAFileThatIsCutShort) {
  OCTAVO_SKIP_WITHOUT(kQuantizedModel);
  const MappedFile file(kQuantizedModel);
  const testing::TempFolder folder;
  for (size_t size = 8; size < file.size(); size += 97) {
    const std::string path = folder.write("cut.tflite", file.text().substr(0, size));
    EXPECT_TRUE(refuses([&] { import_tflite(path, {}); }, {"cut short"})) << size;
  }
}

TEST(ImportTfLite, LoadsOrRefusesAnyDamagedFile) {
  OCTAVO_SKIP_WITHOUT(kQuantizedModel);
  const MappedFile file(kQuantizedModel);
  const testing::TempFolder folder;
  int refused = 0;
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    std::string bytes(file.text());
    for (int i = 0; i < 3; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      verify(import_tflite(folder.write("damaged.tflite", bytes), {}));
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::kInternal) << "seed " << seed << ": " << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace octavo
