#include "ops/control_flow.h"

#include "base/dtype.h"
#include "interp/interpreter.h"
#include "ir/builder.h"
#include "ops/tensor/movement.h"
#include "support/checks.h"

namespace octavo::ops {
namespace {

using testing::refuses;

TensorType vector_of(Dim extent) { return {.dims = Dims{extent}}; }

// A branch that gives its captured vector, joined `copies` times.
Subgraph branch(size_t copies) {
  Graph body;
  const ValueId x = body.add_input("x", vector_of(Dim()));
  body.add_output("y", copies == 1 ? x : Builder(body).add(Concat{}, ValueIds(copies, x)));
  return std::make_shared<Graph>(body);
}

// A loop body that doubles the length of its carried vector, and stacks the trip or that vector.
Subgraph doubling(bool stacks_vector) {
  Graph body;
  const ValueId trip = body.add_input("trip", {DType::kInt64, Dims{}});
  body.add_output("again", body.add_input("go", {DType::kBool, Dims{}}));
  const ValueId x = body.add_input("x", vector_of(Dim()));
  body.add_output("longer", Builder(body).add(Concat{}, {x, x}));
  body.add_output("stacked", stacks_vector ? x : trip);
  return std::make_shared<Graph>(body);
}

std::vector<Tensor> run_loop(const Subgraph& body, int64_t trips) {
  return evaluate(Loop{body}, {Tensor::scalar(trips), {}, Tensor::of<float>({1}, {7})}, 2,
                  interpret);
}

TEST(If, KeepsOnlyWhatIsTrueOfBothBranches) {
  Graph graph;
  const ValueIds inputs = {graph.add_input("c", {DType::kBool, Dims{}}),
                           graph.add_input("x", vector_of(Dim::symbol("n")))};
  const auto type_with = [&](size_t copies) {
    return to_string(graph.type(graph.add_node(If{branch(1), branch(copies)}, inputs).output()));
  };
  EXPECT_EQ(type_with(1), "float32[n]");
  EXPECT_EQ(type_with(2), "float32[?]");
}

TEST(If, RefusesBranchesThatDoNotFit) {
  const Tensor yes = Tensor::scalar(true);
  EXPECT_TRUE(refuses(
      [&] {
        evaluate(If{branch(1), {}}, {yes, Tensor::scalar(1.0F)});
      },
      {"else_branch"}));
  EXPECT_TRUE(refuses([&] { evaluate(If{branch(1), branch(1)}, {yes}); }, {"takes 1 inputs"}));
  EXPECT_TRUE(refuses([&] { evaluate(If{branch(1), branch(1)}, {yes, yes}); }, {"the body takes"}));
}

TEST(Loop, LetsACarriedValueGrow) {
  const std::vector<Tensor> outputs = run_loop(doubling(false), 3);
  EXPECT_EQ(to_floats(outputs[0]), Floats(8, 7));
  EXPECT_EQ(to_ints(outputs[1]), (Ints{0, 1, 2}));
}

TEST(Loop, GivesItsInputsAndEmptyStacksAfterNoTrips) {
  const std::vector<Tensor> outputs = run_loop(doubling(true), 0);
  EXPECT_EQ(to_floats(outputs[0]), Floats{7});
  EXPECT_EQ(outputs[1].shape(), (Shape{0, 0}));
}

TEST(Loop, RefusesToStackValuesOfSeveralShapes) {
  EXPECT_TRUE(refuses([] { run_loop(doubling(true), 2); }, {"from [1] to [2]"}));
}

TEST(Scan, FollowsItsAxesAndDirections) {
  const Scan op{branch(1), 0, 1, {-1}, {1}, {1}, {0}};
  const Tensor x = Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(to_floats(evaluate(op, {x}, 1, interpret)[0]), (Floats{3, 2, 1, 6, 5, 4}));
  EXPECT_TRUE(refuses([&] { evaluate(Scan{branch(1), 0, 2}, {x}); }, {"scans 2 inputs"}));
}

}  // namespace
}  // namespace octavo::ops
