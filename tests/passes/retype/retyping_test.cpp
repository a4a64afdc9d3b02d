// The passes that change types: widen_floats() and reshape_inputs().
#include "base/dtype.h"
#include "interp/interpreter.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"
#include "passes/retype/reshape_inputs.h"
#include "passes/retype/widen_floats.h"
#include "support/checks.h"
#include "support/sketch.h"

namespace octavo::ops {
namespace {

using testing::Sketch;

TEST(WidenFloats, CastsOnlyAtThePorts) {
  Sketch body;
  body.graph.add_output("y", body(Neg{}, {body.input({2}, DType::kFloat16)}));
  const auto branch = std::make_shared<const Graph>(body.graph);
  Sketch s;
  const ValueId x = s.input({2}, DType::kFloat16);
  const ValueId big =
      s(ConstantOfShape{from_doubles(DType::kFloat16, {1}, {60000})}, {s.ints({2})});
  const ValueId product =
      s(Cast{DType::kFloat16}, {s(Cast{DType::kFloat32}, {s(Mul{}, {x, big})})});
  const ValueId y = s(If{branch, branch}, {s.input({}, DType::kBool), s(Div{}, {product, big})});
  s.graph.add_output("y", y, "C");

  widen_floats(s.graph);
  verify(s.graph);
  EXPECT_EQ(op_names(s.graph), "Cast ConstantOfShape Mul Div If Cast");
  EXPECT_EQ(s.graph.outputs()[0].layout, "C");
  // In float16 the product would have overflowed.
  const auto outputs =
      interpret(s.graph, {from_doubles(DType::kFloat16, {2}, {3, -5}), Tensor::scalar(true)});
  EXPECT_TRUE(testing::near(outputs[0], from_doubles(DType::kFloat16, {2}, {-3, 5}), 0));
}

// With a new batch, each sample must give what it gave alone.
void expect_batches(Sketch& s, ValueId y) {
  Graph single = s.graph;
  single.add_output("y", y);
  for (const Dim batch : {Dim(2), Dim::symbol("batch")}) {
    Graph batched = single;
    set_batch(batched, batch);
    verify(batched);
    const Tensor input = testing::random_inputs(batched)[0];
    const Tensor output = interpret(batched, {input})[0];
    for (const int64_t sample : {0, 1}) {
      EXPECT_TRUE(testing::near(take(output, 0, {sample}),
                                interpret(single, {take(input, 0, {sample})})[0], 0))
          << to_text(batched);
    }
  }
}

TEST(ReshapeInputs, RelaxesTargetsThatRepeatTheBatch) {
  Sketch s;
  const ValueId x = s.input({1, 4, 2, 3});
  expect_batches(s, s.reshape(x, {1, 24}));
  expect_batches(s, s(Reshape{.allowzero = true}, {x, s.ints({1, 24})}));
  expect_batches(s, s.reshape(x, {1, -1, 2}));
  expect_batches(s, s.reshape(x, {-1, 24}));
  expect_batches(s, s.reshape(s(Softsign{}, {s.reshape(x, {4, 6})}), {1, 4, 6}));
  expect_batches(s, s.reshape(s(Softsign{}, {s.reshape(x, {4, 6})}), {1, -1}));
  expect_batches(s, s.reshape(s(Softsign{}, {s.reshape(x, {4, -1})}), {1, 24}));
  const ValueId sequence_first = s.transpose(s.reshape(x, {1, 4, 6}), {1, 0, 2});
  expect_batches(
      s, s.transpose(s.reshape(s.reshape(sequence_first, {4, 2, 3}), {4, 1, 6}), {1, 0, 2}));
}

TEST(ReshapeInputs, FollowsABatchThatIsMergedBehindASequence) {
  Sketch s;
  const ValueId rows = s.reshape(s.transpose(s.input({1, 4, 6}), {1, 0, 2}), {4, 6});
  expect_batches(
      s, s.transpose(s.reshape(s(MatMul{}, {rows, s.random({6, 2})}), {4, 1, 2}), {1, 0, 2}));
}

TEST(ReshapeInputs, RestoresATransposeThatMovedTheBatch) {
  Sketch s;
  expect_batches(s,
                 s.reshape(s(Softsign{}, {s.reshape(s.input({1, 4, 6}), {4, 1, 6})}), {1, 4, 6}));
}

TEST(ReshapeInputs, RefusesToMixSamples) {
  Sketch s;
  s.graph.add_output("y", s.transpose(s.reshape(s.input({1, 24}), {4, 1, 6}), {1, 0, 2}));
  for (const Dim batch : {Dim(2), Dim::symbol("batch")}) {
    EXPECT_TRUE(testing::refuses([&] { set_batch(s.graph, batch); }, {"output 'y'", "batch of 1"}));
  }
}

TEST(ReshapeInputs, RelaxesResizeSizesAndConcatenatedConstants) {
  Sketch s;
  const ValueId x = s.input({1, 2, 2, 2});
  expect_batches(s, s(Resize{}, {x, {}, {}, s.ints({1, 2, 4, 4})}));
  expect_batches(s, s(Concat{1}, {s.random({1, 1, 2, 2}), x}));
}

TEST(ReshapeInputs, ExplainsWhatDoesNotFitAndKeepsTheGraph) {
  Sketch s;
  s.graph.add_output("y", s(MatMul{}, {s.input({1, 4}), s.random({4, 2})}));
  const std::string before = to_text(s.graph);
  EXPECT_TRUE(testing::refuses(
      [&] {
        reshape_inputs(s.graph, {{"z", {1, 4}}});
      },
      {"no input 'z'", "x"}));
  EXPECT_TRUE(testing::refuses([&] { reshape_inputs(s.graph, {{"x", {4}}}); }, {"2 dimensions"}));
  EXPECT_TRUE(testing::refuses(
      [&] {
        reshape_inputs(s.graph, {{"x", {1, 5}}});
      },
      {"input shapes", "MatMul"}));
  EXPECT_EQ(to_text(s.graph), before);
}

}  // namespace
}  // namespace octavo::ops
