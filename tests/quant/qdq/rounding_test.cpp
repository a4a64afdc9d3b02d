#include "quant/reconstructed.h"

#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"

namespace octavo::testing {
namespace {

Tensor on_kernels(const Graph& graph, const Tensor& x, Isa isa) {
  Request request(compile(graph, isa));
  for (const StepProfile& step : request.profile({x})) EXPECT_NE(step.kernel, "reference");
  return request.run({x})[0];
}

// Scales are powers of two, so the reference's floats are exact and half of the results are ties.
TEST(Rounding, TakesTiesToEvenInFusedOperators) {  // P20
  const Quantizer fine{DType::kUInt8, 0.25F, 127};
  for (int form = 0; form < 4; ++form) {
    Sketch s;
    const ValueId x = round_trip(s, s.input({1, 16, 4, 4}), fine);
    const ValueId weights =
        s(ops::DequantizeLinear{}, {s.random({16, 16, 1, 1}, -1, 1, DType::kInt8), s.scalar(1)});
    const ValueId y = form == 0   ? s(ops::Add{}, {x, s.transpose(x, {0, 1, 3, 2})})
                      : form == 1 ? s(ops::Conv{}, {x, weights})
                      : form == 2 ? s(ops::AveragePool{{.kernel_shape = {1, 2}}}, {x})
                                  : round_trip(s, x, {DType::kUInt8, 1, 3});  // Unequal pairs stay.
    s.graph.add_output("y", round_trip(s, y, {DType::kUInt8, form == 2 ? 0.25F : 0.5F, 129}));
    const Tensor input = random_tensor({1, 16, 4, 4}, form, -8, 8);
    for (const Isa isa : available_isas())
      EXPECT_TRUE(near(on_kernels(s.graph, input, isa), interpret(s.graph, {input})[0], 0)) << form;
  }
}

TEST(Rounding, Of16BitTensorsIsExactOnKernels) {
  for (const Quantizer& q : {Quantizer{DType::kUInt16, 0.5F, 301}, {DType::kInt16, 0.37F, 0}}) {
    Sketch s;
    s.graph.add_output("y", round_trip(s, s(ops::Mul{}, {s.input({999}), s.scalar(0.25F)}), q));
    const Tensor x = cast(random_tensor({999}, 1, -2e5, 2e5, DType::kInt32), DType::kFloat32);
    for (const Isa isa : available_isas())
      EXPECT_TRUE(near(on_kernels(s.graph, x, isa), interpret(s.graph, {x})[0], 0));
  }
}

}  // namespace
}  // namespace octavo::testing
