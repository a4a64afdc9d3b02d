#include "compile/engine.h"

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "base/text.h"
#include "compile/compile.h"
#include "interp/interpreter.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "kernels/guarded.h"
#include "ops/nn/quantization.h"
#include "runtime/plan.h"
#include "runtime/request.h"
#include "support/allocations.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

// A caller's buffer at its worst: it ends at an unmapped page, and has only its type's alignment.
Tensor guarded_like(const Tensor& tensor) {
  const auto memory = std::make_shared<Guarded<std::byte>>(tensor.byte_size());
  return Tensor::view(tensor.dtype(), tensor.shape(), memory->bytes(), memory);
}

// Expects the same bytes in such buffers, and no allocation if every step is a fast one.
void run_in_place(const Program& program, Request& request, const std::vector<Tensor>& inputs,
                  const std::vector<Tensor>& expected) {
  std::vector<Tensor> sources;
  std::vector<Tensor> targets;
  for (const Tensor& input : inputs) {
    std::copy_n(input.bytes(), input.byte_size(),
                sources.emplace_back(guarded_like(input)).bytes());
  }
  std::ranges::transform(expected, std::back_inserter(targets), guarded_like);
  const int64_t allocations = allocations_in([&] { request.run_into(sources, targets); });
  const auto plan = program.plan_for(inputs);
  if (std::ranges::all_of(plan->instructions, [](const Instruction& instruction) {
        return bool(instruction.kernel);
      })) {
    EXPECT_EQ(allocations, 0) << to_text(program.graph());
  }
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(identical(targets[i], expected[i]));
}

}  // namespace

std::string run_everywhere(const Sketch& sketch, const ValueIds& outputs, double tolerance,
                           bool exact) {
  Graph graph = sketch.graph;
  for (const ValueId output : outputs) graph.add_output("out", output);
  const std::vector<Tensor> inputs = random_inputs(graph);
  const std::vector<Tensor> expected = interpret(graph, inputs);
  const std::string source = to_text(graph);
  optimize(graph);
  std::vector<Tensor> first;
  Strings kernels;
  for (const Isa isa : available_isas()) {
    const std::shared_ptr<const Program> program = compile(graph, isa);
    verify(program->graph());
    for (const int threads : {1, 3}) {
      Request request(program, threads);
      const std::vector<Tensor> actual = request.run(inputs);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_TRUE(near(actual[i], expected[i], tolerance)) << name_of(isa) << "\n"
                                                             << source << "became\n"
                                                             << to_text(program->graph());
        EXPECT_TRUE(!exact || first.empty() || identical(actual[i], first[i]))
            << name_of(isa) << "\n"
            << source;
      }
      run_in_place(*program, request, inputs, actual);
      if (::testing::Test::HasFailure()) return {};
      if (!first.empty()) continue;
      first = actual;
      for (const StepProfile& step : request.profile(inputs)) kernels.push_back(step.kernel);
    }
  }
  return join(kernels, " ");
}

ValueId quantize(Sketch& s, ValueId x, float scale, int zero_point, DType dtype) {
  return s(ops::QuantizeLinear{},
           {x, s.scalar(scale), s.graph.add_constant(from_ints(dtype, {}, {zero_point}))});
}

ValueId dequantize(Sketch& s, ValueId q, float scale, int zero_point) {
  const Tensor zero = from_ints(s.graph.type(q).dtype, {}, {zero_point});
  return s(ops::DequantizeLinear{}, {q, s.scalar(scale), s.graph.add_constant(zero)});
}

ValueId round_trip(Sketch& s, ValueId x, float scale, int zero_point, DType dtype) {
  return dequantize(s, quantize(s, x, scale, zero_point, dtype), scale, zero_point);
}

}  // namespace octavo::testing
