#include <gtest/gtest.h>

#include <latch>

#include "base/strided_copy.h"
#include "interp/interpreter.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/indexing.h"
#include "support/allocations.h"
#include "support/checks.h"
#include "support/models.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

// A small residual network, whose first output is also read by later steps.
Graph network() {
  Sketch s;
  const ValueId stem = s(ops::Relu{}, {s.conv(s.input({2, 3, 16, 16}), 16)});
  const ValueId sum = s(ops::Add{}, {s.conv(stem, 16), stem});
  const ValueId features = s.reshape(s(ops::GlobalAveragePool{}, {sum}), {2, 16});
  s.graph.add_output("features", features);
  s.graph.add_output("scores", s(ops::Softmax{}, {features}));
  return s.graph;
}

TEST(InferRequest, ComputesOutputsInTheCallersBuffers) {
  const Model model = model_of(network());
  InferRequest request(compile(model, {.threads = 1}));
  Floats scores(32);
  request.set_output("scores", Tensor::view(DType::kFloat32, {2, 16}, scores.data()));
  for (const uint32_t seed : {1, 2}) {
    const std::vector<Tensor> inputs = random_inputs(model, seed);
    const std::vector<Tensor> expected = run(model, inputs);
    request.set_input("", inputs[0]);
    const std::vector<Tensor>& outputs = request.run();
    EXPECT_EQ(outputs[1].values<float>().data(), scores.data());
    EXPECT_EQ(scores, to_floats(expected[1]));
    EXPECT_TRUE(identical(outputs[0], expected[0]));
  }
  request.set_output("scores", Tensor());
  EXPECT_NE(request.run()[1].values<float>().data(), scores.data());
}

TEST(InferRequest, RefusesBuffersThatDoNotFitOrThatOverlap) {
  InferRequest request(compile(relu_model({{4}, {4}}), {.threads = 1}));
  Floats memory(20);
  const auto at = [&](size_t first) { return Tensor::view(DType::kFloat32, {4}, &memory[first]); };
  const auto run_once = [&] { request.run(); };
  request.set_input("a", at(0));
  request.set_input("b", at(4));
  request.set_output("a_out", Tensor(DType::kFloat32, {3}));
  EXPECT_TRUE(refuses(run_once, {"'a_out'", "float32[4]", "float32[3]"}));
  request.set_output("a_out", at(7));
  EXPECT_TRUE(refuses(run_once, {"'a_out'", "input 'b'"}));
  request.set_output("a_out", at(8));
  request.set_output("b_out", at(11));
  EXPECT_TRUE(refuses(run_once, {"'b_out'", "output 'a_out'"}));
  request.set_output("b_out", at(12));
  EXPECT_NO_THROW(run_once());
}

TEST(InferRequest, FillsOutputsThatNoStepCanComputeInPlace) {
  Sketch s;
  const ValueId x = s.input({3});
  const ValueId positive = s(ops::Relu{}, {x});
  s.graph.add_output("input", x);
  s.graph.add_output("constant", s.scalar(7));
  s.graph.add_output("first", positive);
  s.graph.add_output("twin", s.reshape(positive, {1, 3}));
  s.graph.add_output("places", s(ops::NonZero{}, {positive}));
  InferRequest request(compile(model_of(s.graph), {.threads = 1}));
  const Tensor input = Tensor::of<float>({3}, {1, -2, 3});
  const std::vector<Tensor> expected = interpret(s.graph, {input});
  std::vector<Tensor> buffers;
  for (const Port& port : s.graph.outputs()) {
    const Tensor& like = expected[buffers.size()];
    request.set_output(port.name, buffers.emplace_back(like.dtype(), like.shape()));
  }
  request.set_input("", input);
  request.run();
  for (size_t i = 0; i < buffers.size(); ++i) EXPECT_TRUE(identical(buffers[i], expected[i])) << i;
  request.set_input("", Tensor::of<float>({3}, {1, 2, 3}));
  EXPECT_TRUE(refuses([&] { request.run(); }, {"'places'", "[1,3]", "[1,2]"}));
}

TEST(InferRequest, ReusesAnOutputOnlyWhenNoCopyOfItIsKept) {
  InferRequest request(compile(relu_model({{1}}), {.threads = 1}));
  request.set_input("", Tensor::of<float>({1}, {1}));
  const Tensor kept = request.run()[0].reshaped({});
  request.set_input("", Tensor::of<float>({1}, {2}));
  const std::byte* second = request.run()[0].bytes();
  EXPECT_EQ(request.run()[0].bytes(), second);
  EXPECT_EQ(to_floats(kept), Floats{1});
}

TEST(SteadyState, ARequestAllocatesNothing) {
  Model model = model_of(network());
  model.set_layout("", Layout("NCHW"));
  const std::vector<Tensor> inputs = random_inputs(model);
  InferRequest request(compile(model, {.threads = 2}));
  request.set_output("scores", Tensor(DType::kFloat32, {2, 16}));
  const auto infer = [&] {
    request.set_input("", inputs[0]);
    request.run();
  };
  EXPECT_GT(allocations_in(infer), 0);
  EXPECT_EQ(allocations_in(infer), 0);
  request.set_input_batch("", std::vector(2, random_tensor({1, 3, 16, 16}, 1)));
  EXPECT_EQ(allocations_in([&] { request.run(); }), 0);
}

TEST(SteadyState, AQueueAllocatesNothing) {
  const Model model = model_of(network());
  const std::vector<Tensor> inputs = random_inputs(model);
  std::latch both_requests(2);
  InferQueue queue(compile(model, {.threads = 2}), [&](const FinishedJob& job) {
    if (std::any_cast<bool>(job.user_data())) both_requests.arrive_and_wait();
  });
  const auto run_jobs = [&](int count, bool meet) {
    for (int job = 0; job < count; ++job) queue.start(inputs, meet);
    queue.wait_all();
  };
  run_jobs(2, true);
  run_jobs(2, false);
  EXPECT_EQ(allocations_in([&] { run_jobs(100, false); }), 0);
}

TEST(Device, TheReferenceGivesTheInterpretersBytes) {
  const Graph graph = network();
  const std::vector<Tensor> inputs = random_inputs(graph);
  const CompiledModel model = compile(model_of(graph), {.threads = 1, .device = "Reference"});
  EXPECT_EQ(model.options().device, "reference");
  const std::vector<Tensor> outputs = InferRequest(model).run(inputs);
  const std::vector<Tensor> expected = interpret(graph, inputs);
  EXPECT_TRUE(identical(outputs[0], expected[0]) && identical(outputs[1], expected[1]));
}

TEST(Device, AnyOtherIsRefusedWithTheExportThatReachesIt) {
  const auto on = [](const char* device) {
    return [=] { compile(relu_model({{1}}), {.device = device}); };
  };
  EXPECT_TRUE(refuses(on("cuda:0"), {"'cuda:0'", "--target tensorrt"}));
  EXPECT_TRUE(refuses(on("MYRIAD"), {"--target openvino"}));
  EXPECT_TRUE(refuses(on("gpu"), {"tensorrt", "openvino", "onnxruntime"}));
}

}  // namespace
}  // namespace octavo::testing
