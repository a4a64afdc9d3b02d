#include <cmath>
#include <limits>

#include "compile/compile.h"
#include "compile/engine.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/reduce.h"
#include "runtime/request.h"

namespace octavo::testing {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A random input that is `oddity` in about half of its places.
ValueId spoiled_input(Sketch& s, float oddity) {
  return s(ops::Add{}, {s.input({40, 3}), s(ops::Where{}, {s.random({40, 3}, 0, 1, DType::kBool),
                                                           s.scalar(oddity), s.scalar(0)})});
}

TEST(Reduction, FindsExtremesAndTheirIndicesAlongAnyAxis) {
  for (const int64_t axis : {0, 1, -1}) {
    Sketch s;
    const ValueId x = s.input({3, 5, 530});
    const ValueId axes = s.ints({axis});
    EXPECT_EQ(run_everywhere(s,
                             {s(ops::ReduceMax{}, {x, axes}), s(ops::ReduceMin{{false}}, {x, axes}),
                              s(ops::ArgMax{axis}, {x}), s(ops::ArgMin{axis, false}, {x})},
                             0, true),
              "extreme extreme extreme extreme");
  }
}

TEST(Reduction, FindsExtremesOverAdjacentAxesOnly) {
  Sketch s;
  const ValueId x = s.input({3, 4, 5});
  EXPECT_EQ(run_everywhere(s,
                           {s(ops::ReduceMax{}, {x}), s(ops::ReduceMax{}, {x, s.ints({1, 0})}),
                            s(ops::ReduceMax{}, {x, s.ints({0, 2})})},
                           0, true),
            "extreme extreme reference");
}

TEST(Reduction, TreatsTiesInfinitiesAndNaNAsTheReferenceDoes) {
  for (const float oddity : {kInfinity, -kInfinity, std::nanf("")}) {
    for (const int64_t axis : {0, 1}) {
      Sketch s;
      const ValueId x = spoiled_input(s, oddity);
      run_everywhere(
          s,
          {s(ops::ReduceMax{}, {x, s.ints({axis})}), s(ops::ReduceMin{}, {x, s.ints({axis})}),
           s(ops::ArgMax{axis}, {x}), s(ops::ArgMin{axis}, {x}), s(ops::LogSoftmax{axis}, {x})},
          kFloatTolerance);
    }
  }
}

TEST(Reduction, TakesLogSoftmaxOfScoresTooFarApartForSoftmax) {
  for (const int64_t axis : {0, 1}) {
    Sketch s;
    const ValueId x = s(ops::Mul{}, {s.input({5, 300}), s.scalar(axis == 0 ? 200 : 2)});
    EXPECT_EQ(run_everywhere(s, {s(ops::LogSoftmax{axis}, {x})}, kFloatTolerance, true),
              "pointwise softmax");
  }
}

TEST(Reduction, KeepsTheTinyLogSoftmaxOfAConfidentScore) {
  Sketch s;
  s.graph.add_output("y", s(ops::LogSoftmax{}, {s.input({2})}));
  const Tensor y = Request(compile(s.graph)).run({Tensor::of<float>({2}, {-10, 10})})[0];
  EXPECT_NEAR(y.values<float>()[1] / -std::exp(-20.0), 1, kFloatTolerance);
}

TEST(Reduction, RunsNormsAndWholeSumsOnTheKernels) {
  Sketch s;
  const ValueId x = s.input({3, 4, 21});
  const std::string kernels = run_everywhere(
      s,
      {s(ops::ReduceL2{}, {x, s.ints({-1})}), s(ops::ReduceL1{{false}}, {x, s.ints({0, 1})}),
       s(ops::ReduceSumSquare{}, {x, s.ints({1})}), s(ops::ReduceMean{{false}}, {x})},
      kFloatTolerance);
  EXPECT_EQ(kernels.find("reference"), std::string::npos) << kernels;
}

}  // namespace
}  // namespace octavo::testing
