// Meanings are tested against ONNX's own cases and ONNX Runtime. These are the faults and limits.
#include "formats/onnx/import.h"

#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "base/error.h"
#include "base/files/file.h"
#include "formats/onnx/file/external_data.h"
#include "formats/onnx/file/model.h"
#include "formats/onnx/import/functions.h"
#include "interp/interpreter.h"
#include "ir/print.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

using onnx::constant_node;
using onnx::GraphDef;
using onnx::ModelDef;
using onnx::NodeDef;

// From x, float32[batch,4], to y.
ModelDef model_of(std::vector<NodeDef> nodes, int64_t opset = 17) {
  const TensorType type{DType::kFloat32, Dims{Dim::symbol("batch"), 4}};
  return {opset, {std::move(nodes), {{"x", type}}, {{"y", type}}}};
}

ModelDef dense_model(const Tensor& weights) {
  return model_of({constant_node("w", weights), {"dense", "MatMul", {"x", "w"}, {"y"}}});
}

onnx::Body body_of(std::vector<NodeDef> nodes, const Strings& inputs, const Strings& outputs) {
  GraphDef body{std::move(nodes)};
  for (const std::string& name : inputs) body.inputs.push_back({name});
  for (const std::string& name : outputs) body.outputs.push_back({name});
  return std::make_shared<GraphDef>(body);
}

class OnnxImport : public ::testing::Test {
 protected:
  Graph import(const ModelDef& model, const ImportOptions& options = {}) {
    onnx::write_model(model, path_);
    return import_onnx(path_, options);
  }

  std::string bytes_of(const ModelDef& model) {
    onnx::write_model(model, path_);
    return std::string(MappedFile(path_).text());
  }

  Tensor external(const std::string& location, const std::string& offset = "0") {
    return onnx::ExternalData(path_).tensor({{"location", location}, {"offset", offset}},
                                            DType::kUInt8, {2});
  }

  TempFolder folder_;
  std::string path_ = folder_.write("model/net.onnx", "");
};

TEST_F(OnnxImport, NamesWhatIsWrongWithAFile) {
  const auto read = [&](std::string_view contents) {
    return [this, contents] { import_onnx(folder_.write("bad.onnx", contents)); };
  };
  EXPECT_TRUE(refuses([&] { import_onnx(folder_.path("none.onnx")); }, {"cannot open"}));
  EXPECT_TRUE(refuses(read(""), {"empty"}));
  EXPECT_TRUE(refuses(read("<!DOCTYPE html>"), {"not an ONNX"}));
  EXPECT_TRUE(refuses(read("version https://git-lfs.github.com/spec/v1\n"), {"git lfs pull"}));
}

TEST_F(OnnxImport, RefusesAFileCutAnywhere) {
  const std::string bytes = bytes_of(dense_model(random_tensor({4, 4}, 1)));
  for (size_t size = 1; size < bytes.size(); ++size) {
    const std::string path = folder_.write("cut.onnx", bytes.substr(0, size));
    EXPECT_TRUE(refuses([&] { import_onnx(path); }, {"truncated"})) << size;
  }
}

TEST_F(OnnxImport, BlamesTheFileForAnyDamagedByte) {
  const onnx::Body branch =
      body_of({{"", "Softmax", {"h"}, {"s"}, {{"axis", int64_t{1}}}}}, {}, {"s"});
  const std::string bytes = bytes_of(
      model_of({constant_node("w", random_tensor({4, 4}, 1)),
                {"", "Gemm", {"x", "w"}, {"h"}, {{"transB", int64_t{1}}}},
                {"", "ReduceMax", {"h"}, {"m"}, {{"axes", Ints{0, 1}}}},
                {"", "Cast", {"m"}, {"c"}, {{"to", int64_t{9}}}},
                {"", "If", {"c"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}}}}));
  EXPECT_EQ(op_names(import_onnx(path_)), "Gemm ReduceMax Cast If");
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (size_t trial = 0; trial < 4 * bytes.size(); ++trial) {
    std::string damaged = bytes;
    damaged[trial % bytes.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 256 : 16));
    try {
      import_onnx(folder_.write("damaged.onnx", damaged));
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::kInternal) << trial << ": " << error.what();
    }
  }
}

TEST_F(OnnxImport, ListsAllThatIsUnsupportedAtOnce) {
  const onnx::Body branch = body_of({{"inner", "Juggle", {"x"}, {"j"}}}, {}, {"j"});
  const ModelDef model =
      model_of({{"first", "Frobnicate", {"x"}, {"a"}},
                {"second", "Relu", {"x"}, {"b"}, {{"leak", 0.5F}}},
                constant_node("yes", Tensor::scalar(true)),
                {"third", "If", {"yes"}, {"c"}, {{"then_branch", branch}, {"else_branch", branch}}},
                {"", "Sum", {"a", "b", "c"}, {"y"}}});
  EXPECT_TRUE(refuses([&] { import(model); },
                      {"'first' (Frobnicate)", "attribute 'leak'", "\n    node 'inner' (Juggle)"}));
}

TEST_F(OnnxImport, TrustsOnlyStableOperatorsInAFutureOpset) {
  const int64_t future = onnx::kNewestOpset + 1;
  EXPECT_EQ(op_names(import(model_of({{"", "Relu", {"x"}, {"y"}}}, future))), "Relu");
  EXPECT_TRUE(refuses(
      [&] {
        import(model_of({{ "", "Softmax", {"x"}, { "y" } }}, future));
      },
      {"Softmax", "may have changed"}));
}

TEST_F(OnnxImport, RefusesANodeWithoutARequiredAttribute) {
  EXPECT_TRUE(refuses(
      [&] {
        import(model_of({{ "join", "Concat", {"x", "x"}, { "y" } }}));
      },
      {"'join'", "'axis' is missing"}));
}

TEST_F(OnnxImport, KeepsDeclaredDimensionsOnlyWhileTheyHold) {
  const ModelDef model = dense_model(random_tensor({4, 4}, 1));
  EXPECT_EQ(to_string(import(model).outputs()[0].declared.value_or(Dims())), "[batch,4]");
  EXPECT_FALSE(import(model, {.shapes = {{"x", {2, 4}}}}).outputs()[0].declared);
  EXPECT_FALSE(import(dense_model(random_tensor({4, 3}, 1))).outputs()[0].declared);
}

TEST_F(OnnxImport, DoesNotTakePlaceholdersForSymbols) {
  ModelDef model = model_of({{"", "Relu", {"x"}, {"y"}}});
  model.graph.inputs[0].type = {DType::kFloat32,
                                Dims{-1, Dim::symbol("?"), Dim(), Dim::symbol("n")}};
  const Graph graph = import(model);
  EXPECT_EQ(to_string(graph.type(graph.inputs()[0].value)), "float32[?,?,?,n]");
}

TEST_F(OnnxImport, ReadsOnlyTheBranchThatAKnownConditionTakes) {
  const onnx::Body good = body_of({{"", "Relu", {"x"}, {"r"}}}, {}, {"r"});
  const onnx::Body bad = body_of({{"", "Transpose", {"x"}, {"t"}, {{"perm", Ints{7}}}}}, {}, {"t"});
  const Graph graph =
      import(model_of({constant_node("no", Tensor::scalar(false)),
                       {"", "If", {"no"}, {"y"}, {{"then_branch", bad}, {"else_branch", good}}}}));
  EXPECT_EQ(op_names(graph), "Relu");
}

TEST_F(OnnxImport, LetsACarriedValueGrow) {
  const onnx::Body body = body_of({{"", "Concat", {"rows", "x"}, {"more"}, {{"axis", int64_t{0}}}}},
                                  {"trip", "go", "rows"}, {"go", "more"});
  const ModelDef model = model_of({constant_node("trips", Tensor::scalar<int64_t>(3)),
                                   {"", "Loop", {"trips", "", "x"}, {"y"}, {{"body", body}}}});
  const Graph graph = import(model, {.shapes = {{"x", {1, 4}}}});
  EXPECT_EQ(interpret(graph, {random_tensor({1, 4}, 1)})[0].shape(), (Shape{4, 4}));
}

TEST_F(OnnxImport, GivesUpOnAFaultUnderManyConditions) {
  const NodeDef faulty{"", "Transpose", {"x"}, {"y"}, {{"perm", Ints{7}}}};
  const onnx::Body plain = body_of({}, {}, {"x"});
  NodeDef node = faulty;
  for (int depth = 0; depth < 25; ++depth) {
    const onnx::Body body = body_of({node}, {}, {"y"});
    node = {"", "If", {"c"}, {"y"}, {{"then_branch", body}, {"else_branch", plain}}};
  }
  ModelDef model = model_of({node});
  model.graph.inputs.push_back({"c", TensorType{DType::kBool, Dims()}});
  EXPECT_TRUE(refuses([&] { import(model); }, {"then_branch"}));
}

TEST(OnnxFunctions, RefusesRecursion) {
  ModelDef model = model_of({{"", "local.Ping", {"x"}, {"y"}}});
  model.functions["local.Ping"] = {{"a"}, {"b"}, {}, {{"", "local.Pong", {"a"}, {"b"}}}};
  model.functions["local.Pong"] = {{"a"}, {"b"}, {}, {{"", "local.Ping", {"a"}, {"b"}}}};
  EXPECT_TRUE(refuses([&] { onnx::inline_functions(model); }, {"'local.Ping' calls itself"}));
}

TEST_F(OnnxImport, ReadsExternalDataFromTheModelsFolder) {
  const Tensor weights = random_tensor({4, 100}, 1);
  onnx::write_model(dense_model(weights), path_, /*max_inline_bytes=*/0);
  EXPECT_EQ(MappedFile(path_ + ".data").size(), weights.byte_size());
  const Graph graph = import_onnx(path_);
  EXPECT_TRUE(near(*graph.constant(graph.nodes()[0].input(1)), weights, 0));

  folder_.write("model/net.onnx.data", "short");
  EXPECT_TRUE(refuses([&] { import_onnx(path_); }, {"tensor 'w'", "truncated"}));
  folder_.write("model/net.onnx.data", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(refuses([&] { import_onnx(path_); }, {"net.onnx.data", "git lfs pull"}));
  ASSERT_EQ(::unlink((path_ + ".data").c_str()), 0);
  EXPECT_TRUE(refuses([&] { import_onnx(path_); }, {"'net.onnx.data' is missing"}));
}

TEST_F(OnnxImport, RefusesExternalDataOutsideTheModelsFolder) {
  // Its folder's name starts like the model's.
  const std::string other = folder_.write("model2/other.bin", "ab");
  ASSERT_EQ(::symlink(other.c_str(), folder_.path("model/link.bin").c_str()), 0);
  ASSERT_EQ(::symlink("../model2", folder_.path("model/door").c_str()), 0);
  for (const std::string& location :
       Strings{other, "../model2/other.bin", "link.bin", "door/other.bin"}) {
    EXPECT_TRUE(refuses([&] { external(location); }, {"outside the model's folder"})) << location;
  }
  folder_.write("model/sub/a..b", "ab");
  EXPECT_EQ(external("./sub/a..b").values<uint8_t>()[1], 'b');
}

TEST_F(OnnxImport, FollowsTheLinksOfADownloadCache) {
  folder_.write("blobs/1", "");
  folder_.write("blobs/2", "ab");
  path_ = folder_.path("model/linked.onnx");
  ASSERT_EQ(::symlink("../blobs/1", path_.c_str()), 0);
  ASSERT_EQ(::symlink("../blobs/2", folder_.path("model/weights").c_str()), 0);
  EXPECT_EQ(external("weights").values<uint8_t>()[0], 'a');
}

TEST_F(OnnxImport, RefusesBadExternalOffsets) {
  folder_.write("model/weights", "abc");
  EXPECT_EQ(external("weights", "1").values<uint8_t>()[1], 'c');
  EXPECT_TRUE(refuses([&] { external("weights", "-1"); }, {"not a number"}));
  EXPECT_TRUE(refuses([&] { external("weights", "18446744073709551615"); }, {"only 3"}));
}

TEST_F(OnnxImport, AnEarlierModelSurvivesWeightsThatCannotBeWritten) {
  const std::string earlier = bytes_of(dense_model(random_tensor({4, 4}, 1)));
  ASSERT_EQ(::mkdir((path_ + ".data").c_str(), 0700), 0);
  EXPECT_TRUE(refuses(
      [&] {
        onnx::write_model(dense_model(random_tensor({4, 100}, 1)), path_, 0);
      },
      {"cannot write"}));
  EXPECT_EQ(MappedFile(path_).text(), earlier);
}

}  // namespace
}  // namespace octavo::testing
