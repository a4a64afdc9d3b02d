// Recurrent layers, over a whole sequence or for one step.
#include <cctype>

#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/openvino/rules/layer.h"
#include "ops/nn/recurrent.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::openvino {
namespace {

enum class Cell { kLstm, kGru, kRnn };

ops::Recurrence recurrence_of(TextFields& data) {
  ops::Recurrence result{
      .direction = std::string(data.choice("direction", {"forward", "reverse", "bidirectional"})),
      .hidden_size = data.get<int64_t>("hidden_size")};
  data.ignore({"activations_alpha", "activations_beta"});  // None of IR's activations has any.
  for (int i = 0; i < (result.direction == "bidirectional" ? 2 : 1); ++i) {
    for (std::string name : data.list<std::string>("activations")) {
      if (name != "relu" && name != "sigmoid" && name != "tanh") {
        unsupported("the activation '{}' is not supported", name);
      }
      name[0] = static_cast<char>(std::toupper(name[0]));
      result.activations.push_back(name);
    }
  }
  if (const auto clip = data.get<float>("clip", 0); clip != 0) result.clip = clip;
  return result;
}

// Picks blocks of axis 1, which has `count` of them. Block `count` is zeros.
ValueId pick_gates(Builder& b, ValueId x, int64_t count, const Ints& order) {
  Shape shape = b.type(x).shape();
  if (shape.size() < 2) fail("a weight is {}, which has too few axes", to_string(shape));
  x = b.add(ops::Reshape{}, {x, b.ints({0, count, -1})});
  x = b.add(ops::Pad{}, {x, b.ints({0, 0, 0, 0, 1, 0})});
  shape[1] = -1;
  return b.add(ops::Reshape{}, {b.add(ops::Gather{.axis = 1}, {x, b.ints(order)}), b.ints(shape)});
}

// Rearranges the weights, inputs 1 to 3, and gives the operator. IR orders an LSTM's gates f, i, c,
// o, and has one bias for the input and the state together.
Op to_operator(const Layer& l, Cell cell, ValueIds& inputs) {
  const ops::Recurrence recurrence = recurrence_of(l.data);
  ValueId& bias = inputs[3];
  if (cell == Cell::kRnn) {
    bias = pick_gates(l.b, bias, 1, {0, 1});
    return ops::RNN{recurrence};
  }
  if (cell == Cell::kGru) {
    const bool separate = l.data.get<bool>("linear_before_reset", false);
    bias = separate ? pick_gates(l.b, bias, 4, {0, 1, 2, 4, 4, 3})
                    : pick_gates(l.b, bias, 3, {0, 1, 2, 3, 3, 3});
    return ops::GRU{recurrence, separate};
  }
  for (const size_t i : {1, 2}) inputs[i] = pick_gates(l.b, inputs[i], 4, {1, 3, 0, 2});
  bias = pick_gates(l.b, bias, 4, {1, 3, 0, 2, 4, 4, 4, 4});
  return ops::LSTM{recurrence};
}

// (x, states..., lengths, w, r, bias) -> y, states..., all with the batch first
template <Cell cell>
ValueIds sequence(const Layer& l) {
  Builder& b = l.b;
  const size_t states = cell == Cell::kLstm ? 2 : 1;
  const auto swapped = [&](ValueId x) { return b.add(ops::Transpose{{1, 0, 2}}, {x}); };
  ValueIds inputs = {swapped(l.input()), l.input(states + 2), l.input(states + 3),
                     l.input(states + 4), arrays::cast_to(b, l.input(states + 1), DType::kInt32)};
  for (size_t i = 1; i <= states; ++i) inputs.push_back(swapped(l.input(i)));
  const Op op = to_operator(l, cell, inputs);
  ValueIds outputs = b.add(op, inputs, 1 + states);
  outputs[0] = b.add(ops::Transpose{{2, 1, 0, 3}}, {outputs[0]});
  for (size_t i = 1; i <= states; ++i) outputs[i] = swapped(outputs[i]);
  return outputs;
}

// (x, states..., w, r, bias) -> states...
template <Cell cell>
ValueIds one_step(const Layer& l) {
  Builder& b = l.b;
  const size_t states = cell == Cell::kLstm ? 2 : 1;
  const auto raised = [&](size_t i) { return b.add(ops::Unsqueeze{}, {l.input(i), b.ints({0})}); };
  ValueIds inputs = {raised(0), raised(states + 1), raised(states + 2), raised(states + 3), {}};
  for (size_t i = 1; i <= states; ++i) inputs.push_back(raised(i));
  const Op op = to_operator(l, cell, inputs);
  ValueIds outputs = b.add(op, inputs, 1 + states);
  outputs.erase(outputs.begin());
  for (ValueId& state : outputs) state = arrays::squeeze(b, state, {0});
  return outputs;
}

}  // namespace

Rules recurrent_rules() {
  return {{"GRUCell", {one_step<Cell::kGru>, 5}},   {"GRUSequence", {sequence<Cell::kGru>, 6}},
          {"LSTMCell", {one_step<Cell::kLstm>, 6}}, {"LSTMSequence", {sequence<Cell::kLstm>, 7}},
          {"RNNCell", {one_step<Cell::kRnn>, 5}},   {"RNNSequence", {sequence<Cell::kRnn>, 6}}};
}

}  // namespace octavo::openvino
