
#include "base/dtype.h"
#include "base/strided_copy.h"
#include "base/text.h"
#include "compile/quantizers.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/recurrent.h"
#include "ops/tensor/movement.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

enum Input : size_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };

bool is_ordinary(const Graph& graph, const Node& node, const ops::Recurrence& recurrence,
                 const Strings& usual_activations) {
  for (size_t i = 0; i < recurrence.activations.size(); ++i) {
    if (lower_case(recurrence.activations[i]) != usual_activations[i % usual_activations.size()])
      return false;
  }
  const auto fixed = [&](ValueId id) {
    return !id || (is_real_constant(graph, id) && element_count(graph.type(id).shape()) > 0);
  };
  return !recurrence.clip && !node.input(kPeepholes) && fixed(node.inputs[kW]) &&
         fixed(node.inputs[kR]) && fixed(node.input(kBias));
}

// Both biases of a gate are added with the input's products, except that of a GRU's candidate on
// the side of the state, which the reset gate may scale.
struct Biases {
  Floats with_input;
  Floats candidate;
};

Biases split_biases(const Tensor& stored, int64_t hidden, bool gru) {
  const int64_t rows = stored.shape()[1] / 2;
  const Floats values = to_floats(stored);
  Biases biases;
  for (int64_t first = 0; first < stored.size(); first += 2 * rows) {
    for (int64_t i = 0; i < rows; ++i) {
      const bool apart = gru && i >= rows - hidden;
      biases.with_input.push_back(values[first + i] + (apart ? 0 : values[first + rows + i]));
      if (apart) biases.candidate.push_back(values[first + rows + i]);
    }
  }
  return biases;
}

ValueIds split(Builder& b, const Node& node, const ops::Recurrence& recurrence,
               const Strings& usual_activations, bool linear_before_reset = false) {
  using engine::Recurrent;
  const Graph& graph = b.graph();
  if (!is_ordinary(graph, node, recurrence, usual_activations)) return {};
  const auto reorder = [&](ValueId id, Ints perm = {1, 0, 2}) {
    return id && recurrence.layout == 1 ? b.add(ops::Transpose{std::move(perm)}, {id}) : id;
  };
  const Tensor w = real_constant(graph, node.inputs[kW]);
  const Tensor r = real_constant(graph, node.inputs[kR]);
  const Tensor matrix = transposed(w.reshaped({w.shape()[0] * w.shape()[1], w.shape()[2]}), {1, 0});
  ValueIds inputs(Recurrent::kInputCount);
  inputs[Recurrent::kX] = b.add(ops::MatMul{}, {reorder(node.inputs[kX]), b.constant(matrix)});
  inputs[Recurrent::kWeights] = b.constant(r);
  if (node.input(kBias)) {
    const bool gru = node.op.is<ops::GRU>();
    const Biases biases = split_biases(real_constant(graph, node.inputs[kBias]), r.shape()[2], gru);
    inputs[Recurrent::kX] = b.add(ops::Add{}, {inputs[Recurrent::kX], b.floats(biases.with_input)});
    if (gru) inputs[Recurrent::kCandidateBias] = b.floats(biases.candidate);
  }
  if (node.input(kLengths))
    inputs[Recurrent::kLengths] = b.add(ops::Cast{DType::kInt64}, {node.inputs[kLengths]});
  inputs[Recurrent::kInitialH] = reorder(node.input(kInitialH));
  inputs[Recurrent::kInitialC] = reorder(node.input(kInitialC));
  ValueIds outputs = b.add(Recurrent{recurrence.direction == "reverse", linear_before_reset},
                           inputs, node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = i == 0 ? reorder(outputs[i], {2, 0, 1, 3}) : reorder(outputs[i]);
  return outputs;
}

}  // namespace

void split_recurrences(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    if (const auto* lstm = node.op.as<ops::LSTM>(); lstm != nullptr && !lstm->input_forget)
      return split(r, node, lstm->recurrence, {"sigmoid", "tanh", "tanh"});
    if (const auto* gru = node.op.as<ops::GRU>())
      return split(r, node, gru->recurrence, {"sigmoid", "tanh"}, gru->linear_before_reset);
    const auto* rnn = node.op.as<ops::RNN>();
    return rnn != nullptr ? split(r, node, rnn->recurrence, {"tanh"}) : ValueIds();
  });
}

}  // namespace octavo
