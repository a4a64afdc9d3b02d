// The operators of audio and text networks: recurrence, control flow and the Fourier transform.
#include <algorithm>

#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/tflite/converter.h"
#include "formats/tflite/rules/rules.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"

#include "formats/common/ops/fourier.h"

namespace octavo::tflite {
namespace {

// A body graph under construction.
class Body {
 public:
  ValueId input(TensorType type) {
    return graph_.add_input(fmt::format("in{}", graph_.inputs().size()), std::move(type));
  }

  Subgraph finish(const ValueIds& outputs) {
    for (const ValueId value : outputs) {
      graph_.add_output(fmt::format("out{}", graph_.outputs().size()), value);
    }
    graph_.remove_unused();
    return std::make_shared<const Graph>(std::move(graph_));
  }

  Builder& builder() { return builder_; }

 private:
  Graph graph_;
  Builder builder_{graph_};
};

// The inputs of an LSTM. The weights and biases come in the order of the gates.
enum Gate : size_t { kInputGate, kForgetGate, kCellGate, kOutputGate };
constexpr size_t kInputWeights = 1;
constexpr size_t kRecurrentWeights = 5;
constexpr size_t kPeepholes = 9;  // The cell gate has none.
constexpr size_t kBiases = 12;
constexpr size_t kProjectionWeights = 16;
constexpr size_t kProjectionBias = 17;
constexpr size_t kOutputState = 18;
constexpr size_t kCellState = 19;
constexpr size_t kLayerNorms = 20;

// One time step of an LSTM. ONNX's LSTM cannot clip the cell, which converted Keras layers ask for.
class LstmStep {
 public:
  LstmStep(Call& c, Builder& b, ValueId x, ValueId h) : c_(c), b_(b), x_(x), h_(h) {}

  // Returns the new output and the new cell.
  ValueIds run(ValueId cell) {
    const auto activation = c_.options.get<int64_t>("fused_activation_function");
    const ValueId forget_gate = gate(kForgetGate, cell);
    const ValueId input_gate = c_.has(kInputWeights + kInputGate)
                                   ? gate(kInputGate, cell)
                                   : b_.add(ops::Sub{}, {b_.scalar(1), forget_gate});
    const ValueId candidate = apply_activation(b_, sum(kCellGate), activation);
    cell = clipped(add(multiply(forget_gate, cell), multiply(input_gate, candidate)), "cell_clip");
    ValueId h = multiply(gate(kOutputGate, cell), apply_activation(b_, cell, activation));
    if (c_.has(kProjectionWeights)) {
      h = clipped(add_bias(product(h, kProjectionWeights), kProjectionBias), "proj_clip");
    }
    return {h, cell};
  }

 private:
  ValueId add(ValueId x, ValueId y) { return b_.add(ops::Add{}, {x, y}); }
  ValueId multiply(ValueId x, ValueId y) { return b_.add(ops::Mul{}, {x, y}); }
  ValueId operand(size_t input) { return b_.constant(c_.real_constant(input)); }
  ValueId add_bias(ValueId x, size_t input) { return c_.has(input) ? add(x, operand(input)) : x; }

  ValueId product(ValueId x, size_t weights) {
    return arrays::mat_mul(b_, x, operand(weights), false, true);
  }

  ValueId clipped(ValueId x, std::string_view option) {
    const auto limit = c_.options.get<float>(option);
    return limit > 0 ? clip(b_, x, -limit, limit) : x;
  }

  ValueId sum(Gate which) {
    return add(add_bias(product(x_, kInputWeights + which), kBiases + which),
               product(h_, kRecurrentWeights + which));
  }

  ValueId gate(Gate which, ValueId cell) {
    const size_t peephole = kPeepholes + std::min<size_t>(which, kCellGate);
    ValueId total = sum(which);
    if (c_.has(peephole)) total = add(total, multiply(cell, operand(peephole)));
    return b_.add(ops::Sigmoid{}, {total});
  }

  Call& c_;
  Builder& b_;
  ValueId x_;
  ValueId h_;
};

// Zeros of [batch, length], for a sequence `x` of [time, batch, features].
ValueId initial_state(Call& c, size_t input, ValueId x, int64_t length) {
  if (c.has(input)) return c.input(input);
  const ValueId batch = c.b.add(ops::ShapeOf{.start = 1, .end = 2}, {x});
  return arrays::fill(c.b, c.b.add(ops::Concat{}, {batch, c.b.ints({length})}), c.b.scalar(0));
}

Results sequence_lstm(Call& c) {
  if (c.has(kLayerNorms + kForgetGate)) unsupported("layer normalisation is not supported");
  if (c.options.get<bool>("diagonal_recurrent_tensors")) {
    unsupported("diagonal recurrent weights are not supported");
  }
  c.options.ignore({"proj_clip"});  // It counts only with a projection.
  const Shape& recurrent = c.input_info(kRecurrentWeights + kOutputGate).shape;
  if (recurrent.size() != 2) fail("its recurrent weights are not a matrix");
  const bool time_major = c.options.get<bool>("time_major");
  const auto time_first = [&](ValueId x) {
    return time_major ? x : c.b.add(ops::Transpose{.perm = {1, 0, 2}}, {x});
  };
  const ValueId x = time_first(c.input(0));
  const ValueId h = initial_state(c, kOutputState, x, recurrent[1]);
  const ValueId cell = initial_state(c, kCellState, x, recurrent[0]);

  Body body;
  const ValueId step_h = body.input(c.b.type(h));
  const ValueId step_cell = body.input(c.b.type(cell));
  const ValueId step_x = body.input({.dims = Dims{c.b.type(x).dim(1), c.b.type(x).dim(2)}});
  const ValueIds next = LstmStep(c, body.builder(), step_x, step_h).run(step_cell);
  const ops::Scan scan{.body = body.finish({next[0], next[1], next[0]}), .num_scan_inputs = 1};
  return time_first(c.b.add(scan, {h, cell, x}, 3)[2]);
}

ValueId as_condition(Builder& b, const ValueIds& values) {
  if (values.size() != 1) fail("a condition has {} values", values.size());
  return arrays::reshape(b, values[0], b.ints({}));
}

// (condition, arguments...)
Results if_else(Call& c) {
  const ValueId condition = as_condition(c.b, {c.stored(0)});
  ValueIds operands = {condition};
  for (size_t i = 1; i < c.input_count(); ++i) operands.push_back(c.stored(i));
  const auto branch = [&](std::string_view option) {
    Body body;
    ValueIds arguments;
    for (size_t i = 1; i < operands.size(); ++i) {
      arguments.push_back(body.input(c.b.type(operands[i])));
    }
    return body.finish(
        c.converter.expand(c.options.get<int64_t>(option), arguments, body.builder()));
  };
  const ops::If op{branch("then_subgraph_index"), branch("else_subgraph_index")};
  return c.b.add(op, operands, c.output_count());
}

Results while_loop(Call& c) {
  const auto test_index = c.options.get<int64_t>("cond_subgraph_index");
  const auto body_index = c.options.get<int64_t>("body_subgraph_index");
  const auto test = [&](Builder& b, const ValueIds& state) {
    return as_condition(b, c.converter.expand(test_index, state, b));
  };
  ValueIds state;
  for (size_t i = 0; i < c.input_count(); ++i) state.push_back(c.stored(i));
  ValueIds operands = {ValueId(), test(c.b, state)};
  operands.insert(operands.end(), state.begin(), state.end());

  // Shapes may change between iterations, so the body's own declarations give its types.
  Body body;
  body.input({DType::kInt64, Dims()});
  body.input({DType::kBool, Dims()});
  const SubgraphInfo& source = c.converter.model().subgraph(body_index);
  ValueIds carried;
  for (const int64_t index : source.inputs) {
    carried.push_back(
        body.input({source.tensors[index].element.dtype, source.tensors[index].dims}));
  }
  ValueIds next = c.converter.expand(body_index, carried, body.builder());
  next.insert(next.begin(), test(body.builder(), next));
  return c.b.add(ops::Loop{.body = body.finish(next)}, operands, c.output_count());
}

// Spectrograms use it on single rows, where the transform is a product with a matrix.
Results real_fourier(Call& c) {
  const ValueId x = c.input(0);
  const Ints lengths = arrays::known_ints(c.b, c.input(1), "the length");
  const Dim samples = c.b.type(x).dim(-1);
  if (lengths.size() != 2 || lengths[0] != 1 || !(c.b.type(x).dim(-2) == 1) || !samples.known()) {
    unsupported("only single rows of a fixed length are supported");
  }
  const ValueId basis =
      c.b.constant(fourier_basis(samples.value(), lengths[1], c.converter.filled()));
  Ints shape(c.b.type(x).rank() - 1, 0);  // A 0 keeps the dimension.
  shape.insert(shape.end(), {lengths[1] / 2 + 1, 2});
  return c.b.add(ops::Reshape{}, {c.b.add(ops::MatMul{}, {x, basis}), c.b.ints(shape)});
}

ValueId complex_input(Call& c) {
  if (!c.input_info(0).is_complex()) fail("its input is not complex");
  return c.stored(0);
}

Results complex_abs(Call& c) {
  return c.b.add(ops::ReduceL2{{.keepdims = false}}, {complex_input(c), c.b.ints({-1})});
}

template <int kPart>
Results complex_part(Call& c) {
  return c.b.add(ops::Gather{.axis = -1}, {complex_input(c), c.b.scalar(kPart, DType::kInt64)});
}

}  // namespace

Rules sequence_rules() {
  return {{"COMPLEX_ABS", complex_abs}, {"IF", if_else},
          {"IMAG", complex_part<1>},    {"REAL", complex_part<0>},
          {"RFFT2D", real_fourier},     {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
          {"WHILE", while_loop}};
}

}  // namespace octavo::tflite
