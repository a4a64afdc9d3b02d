#include "tune/evaluator/local_errors.h"

#include "compile/compile.h"
#include "ops/elementwise/binary.h"
#include "runtime/request.h"
#include "support/sketch.h"

namespace octavo::tuning {
namespace {

TEST(LocalErrors, NrmsdIsTheRmsErrorOverTheFloatRange) {
  const auto nrmsd = [](const Floats& expected, const Floats& error) {
    const auto graph_adding = [&](const Floats& addend) {
      testing::Sketch s;
      const ValueId x = s.input({4});
      const ValueId y = s(ops::Add{}, {x, s.graph.add_constant(Tensor::of({4}, addend))});
      s.graph.set_name(x, "x");
      s.graph.set_name(y, "y");
      return s.graph;
    };
    const Graph twins =
        side_by_side(graph_adding(Floats(4)), {.layers = {{.input = "x", .output = "y"}}},
                     std::vector{graph_adding(error)});
    return read_local_errors(Request(compile(twins)).run({Tensor::of({4}, expected)}), 1)[0][0]
        .nrmsd;
  };
  EXPECT_NEAR(nrmsd({0, 1, 2, 4}, {0, 0.1, -0.1, 0.2}), 0.030619, 1e-6);
  EXPECT_EQ(nrmsd({3, 3, 3, 3}, {0, 0.1, 0, 0}), 1);
}

}  // namespace
}  // namespace octavo::tuning
