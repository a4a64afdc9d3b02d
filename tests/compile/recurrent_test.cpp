#include "ops/nn/recurrent.h"

#include "compile/compile.h"
#include "compile/engine.h"
#include "runtime/request.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

struct Sizes {
  int64_t steps;
  int64_t batch;
  int64_t hidden;
};

// With `full`, the layer has all its usual optional inputs. Lengths run from 0 to all the steps.
std::string run_layer(const Op& op, const ops::Recurrence& recurrence, Sizes sizes, bool full) {
  const auto [steps, batch, hidden] = sizes;
  const bool lstm = op.is<ops::LSTM>();
  const int64_t rows = (lstm ? 4 : op.is<ops::GRU>() ? 3 : 1) * hidden;
  const int64_t directions = recurrence.direction == "bidirectional" ? 2 : 1;
  const bool batch_first = recurrence.layout == 1;
  Sketch s;
  ValueIds inputs = {s.input(batch_first ? Dims{batch, steps, 5} : Dims{steps, batch, 5}),
                     s.random({directions, rows, 5}),
                     s.random({directions, rows, hidden}, -0.2, 0.2)};
  if (full) {
    inputs.push_back(s.random({directions, 2 * rows}));
    inputs.push_back(s.random({batch}, 0, static_cast<double>(steps), DType::kInt32));
    for (int state = 0; state < (lstm ? 2 : 1); ++state) {
      inputs.push_back(
          s.input(batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden}));
    }
  }
  const ValueIds outputs = s.graph.add_node(op, inputs, !full ? 1 : lstm ? 3 : 2).outputs;
  return run_everywhere(s, outputs, kFloatTolerance);
}

TEST(Recurrent, RunsEveryCellInEveryDirectionOnTheKernels) {
  for (const char* direction : {"forward", "reverse", "bidirectional"}) {
    for (const int64_t layout : {0, 1}) {
      const ops::Recurrence r{.direction = direction, .layout = layout};
      for (const Op& op :
           {Op(ops::LSTM{r}), Op(ops::GRU{r, false}), Op(ops::GRU{r, true}), Op(ops::RNN{r})}) {
        for (const bool full : {false, true}) {
          const std::string kernels = run_layer(op, r, {4, 8, 19}, full);
          EXPECT_NE(kernels.find("recurrent"), std::string::npos) << kernels;
          EXPECT_EQ(kernels.find("reference"), std::string::npos) << kernels;
        }
      }
    }
  }
}

TEST(Recurrent, TakesWideStatesAndEmptySequences) {
  for (const Sizes sizes : {Sizes{3, 1, 70}, Sizes{1, 2, 1}, Sizes{0, 2, 3}}) {
    EXPECT_TRUE(run_layer(ops::LSTM{}, {}, sizes, true).ends_with("recurrent"));
  }
}

TEST(Recurrent, LeavesUnusualCellsToTheReference) {
  for (const ops::LSTM& lstm : {ops::LSTM{{.clip = 0.5F}}, ops::LSTM{{}, true},
                                ops::LSTM{{.activations = {"HardSigmoid", "Tanh", "Tanh"}}}}) {
    EXPECT_EQ(run_layer(lstm, {}, {3, 2, 4}, true), "reference");
  }
}

TEST(Recurrent, RefusesLengthsAndStatesThatDoNotFit) {
  Sketch s;
  s.graph.add_output("y", s(ops::RNN{}, {s.input({2, 1, 3}),
                                         s.random({1, 4, 3}),
                                         s.random({1, 4, 4}),
                                         {},
                                         s.input({1}, DType::kInt32),
                                         s.input({1, Dim(), 4})}));
  Request request(compile(s.graph));
  const auto run = [&](int32_t length, int64_t states) {
    request.run({random_tensor({2, 1, 3}, 1), Tensor::of<int32_t>({1}, {length}),
                 random_tensor({1, states, 4}, 2)});
  };
  EXPECT_TRUE(refuses([&] { run(3, 1); }, {"length is 3", "2 steps"}));
  EXPECT_TRUE(refuses([&] { run(2, 0); }, {"initial hidden state"}));
}

}  // namespace
}  // namespace octavo::testing
