#include "formats/onnx/export.h"

#include <set>

#include "base/error.h"
#include "base/files/file.h"
#include "formats/onnx/file/model.h"
#include "formats/onnx/import.h"
#include "interp/interpreter.h"
#include "ir/builder.h"
#include "ir/print.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

struct Homemade {
  OCTAVO_OP(Homemade);
};
void Homemade::infer(InferContext& c) const { c.set(0, c.type(0)); }
void Homemade::run(RunContext& c) const { c.set(0, c.input(0)); }

class OnnxExport : public ::testing::Test {
 protected:
  ValueId input(const Shape& shape) {
    sample_ = random_tensor(shape, 1);
    return graph_.add_input("x", type_of(sample_));
  }

  ValueId weights(const Shape& shape) { return builder_.constant(random_tensor(shape, 2)); }

  // Exports the graph with one more output, and checks that the file computes the same.
  Graph round_trip(ValueId y) {
    graph_.add_output("y", y);
    export_onnx(graph_, path_);
    Graph again = import_onnx(path_);
    const std::vector<Tensor> expected = interpret(graph_, {sample_});
    const std::vector<Tensor> actual = interpret(again, {sample_});
    for (size_t i = 0; i < expected.size(); ++i) {
      // An operator that is spelt out rounds to float32 a few more times.
      EXPECT_TRUE(near(actual.at(i), expected[i], 1e-6)) << i;
    }
    return again;
  }

  int64_t opset() const { return onnx::read_model(path_).opset; }

  TempFolder folder_;
  std::string path_ = folder_.path("net.onnx");
  Graph graph_;
  Builder builder_{graph_};
  Tensor sample_;
};

TEST_F(OnnxExport, DecomposesLateOperatorsToStayInOpset17) {
  ValueId y = input({2, 4, 5});
  for (const Op& op : std::vector<Op>{ops::Swish{}, ops::Gelu{}, ops::Gelu{"tanh"}, ops::Mish{}}) {
    y = builder_.add(op, {y});
  }
  y = builder_.add(ops::RMSNormalization{1}, {y, weights({4, 5})});
  y = builder_.add(ops::GroupNormalization{.num_groups = 2}, {y, weights({4}), weights({4})});
  y = builder_.add(ops::Split{2, 2}, {y}, 2)[1];
  round_trip(builder_.add(ops::ReduceMax{}, {y, builder_.ints({1})}));
  EXPECT_EQ(opset(), 17);
}

TEST_F(OnnxExport, RaisesTheOpsetNoFurtherThanItMust) {
  const ValueId y = builder_.add(ops::Pad{"wrap"}, {input({2, 4}), builder_.ints({0, 1, 0, 1})});
  round_trip(builder_.add(ops::ReduceMax{}, {y, builder_.ints({0})}));
  EXPECT_EQ(opset(), 19);
}

TEST_F(OnnxExport, WritesAQuantizedDenseLayerAsGemm) {
  const auto stored = [&](const Shape& shape, DType dtype) {
    const ValueId q = builder_.constant(random_tensor(shape, 3, -100, 100, dtype));
    return builder_.add(ops::DequantizeLinear{}, {q, builder_.scalar(0.01)});
  };
  builder_.set_node_name("dense");
  const ValueId product =
      builder_.add(ops::MatMul{}, {input({2, 4}), stored({4, 3}, DType::kInt8)});
  const Graph again = round_trip(builder_.add(ops::Add{}, {stored({3}, DType::kInt32), product}));
  EXPECT_EQ(op_names(again), "DequantizeLinear DequantizeLinear Gemm");
}

TEST_F(OnnxExport, KeepsAProductOfThreeAxesAsMatMul) {
  const ValueId product = builder_.add(ops::MatMul{}, {input({1, 2, 4}), weights({4, 3})});
  EXPECT_EQ(op_names(round_trip(builder_.add(ops::Add{}, {product, weights({3})}))), "MatMul Add");
}

TEST_F(OnnxExport, WidensAShapeOfInt32) {
  const ValueId shape = builder_.constant(Tensor::of<int32_t>({1}, {8}));
  const Graph again = round_trip(builder_.add(ops::Reshape{}, {input({2, 4}), shape}));
  EXPECT_EQ(again.type(again.nodes()[0].input(1)).dtype, DType::kInt64);
}

TEST_F(OnnxExport, WritesOutputsThatAreInputsConstantsOrRepeated) {
  const ValueId x = input({3});
  const ValueId y = builder_.add(ops::Relu{}, {x});
  graph_.add_output("x", x);
  graph_.add_output("copy", x);
  graph_.add_output("fixed", weights({2}));
  graph_.add_output("first", y);
  const Graph again = round_trip(y);
  Strings names;
  for (const Port& port : again.outputs()) names.push_back(port.name);
  EXPECT_EQ(names, (Strings{"x", "copy", "fixed", "first", "y"}));
}

TEST_F(OnnxExport, KeepsNamesAndMakesThemUnique) {
  ValueId y = input({3});
  builder_.set_node_name("layer");
  for (const char* name : {"hidden", "hidden", "y", "hidden_1", ""}) {
    y = builder_.add(ops::Tanh{}, {y});
    graph_.set_name(y, name);
  }
  const Graph again = round_trip(y);
  Strings values;
  std::set<std::string> nodes;
  for (const Node& node : again.nodes()) {
    values.push_back(again.value(node.output()).name);
    nodes.insert(node.name);
  }
  EXPECT_EQ(values, (Strings{"hidden", "hidden_2", "y_1", "hidden_1", "y"}));
  EXPECT_EQ(nodes.size(), 5U);
  EXPECT_EQ(again.nodes()[0].name, "layer");
}

TEST_F(OnnxExport, KeepsMetadataLayoutsAndSymbols) {
  sample_ = random_tensor({2, 3}, 1);
  const ValueId x = graph_.add_input("x", {DType::kFloat32, Dims{Dim::symbol("batch"), 3}}, "NC");
  graph_.metadata = {{"labels", "chat\nchien \xff"},
                     {"octavo.onnx.graph_name", "net"},
                     {"octavo.onnx.model_version", "7"},
                     {"octavo.onnx.producer_name", "trainer"}};
  const Graph again = round_trip(builder_.add(ops::Relu{}, {x}));
  EXPECT_EQ(again.metadata, graph_.metadata);
  EXPECT_EQ(again.inputs()[0].layout, "NC");
  EXPECT_EQ(to_string(again.outputs()[0].declared.value_or(Dims())), "[batch,3]");
}

TEST_F(OnnxExport, StoresSharedWeightsOnceAndKnowsItsSize) {
  const Tensor tied = random_tensor({64, 64}, 2);
  ValueId y = input({1, 64});
  for (int i = 0; i < 3; ++i) y = builder_.add(ops::MatMul{}, {y, builder_.constant(tied)});
  const Graph again = round_trip(y);
  const std::string first(MappedFile(path_).text());
  EXPECT_EQ(onnx_size(graph_), first.size());
  EXPECT_LT(first.size(), 2 * tied.byte_size());
  export_onnx(again, path_);
  EXPECT_EQ(MappedFile(path_).text(), first);
}

TEST_F(OnnxExport, RefusesAnOperatorThatOnnxLacksAndKeepsTheEarlierFile) {
  write_file(path_, "earlier");
  builder_.set_node_name("mine");
  graph_.add_output("y", builder_.add(Homemade{}, {input({3})}));
  EXPECT_TRUE(refuses([&] { export_onnx(graph_, path_); }, {"'mine' (Homemade)", "no ONNX form"}));
  EXPECT_EQ(MappedFile(path_).text(), "earlier");
}

}  // namespace
}  // namespace octavo::testing
