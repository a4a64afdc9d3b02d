#include "ops/nn/recurrent.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "base/text.h"
#include "ops/operands.h"

namespace octavo::ops {
namespace {

using Doubles = std::vector<double>;

enum Input : size_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };

// How LSTM, GRU and RNN differ, apart from the formula of one time step.
struct CellKind {
  int64_t gates;
  size_t states;
  Strings activations;  // The defaults for one direction.
};

CellKind lstm_kind() { return {4, 2, {"Sigmoid", "Tanh", "Tanh"}}; }
CellKind gru_kind() { return {3, 1, {"Sigmoid", "Tanh"}}; }
CellKind rnn_kind() { return {1, 1, {"Tanh"}}; }

struct Activation {
  std::string_view name;
  double (*function)(double x, double alpha, double beta);
  std::optional<double> alpha;  // Empty if the function has no alpha.
  std::optional<double> beta;

  double operator()(double x) const { return function(x, alpha.value_or(0), beta.value_or(0)); }
};

constexpr std::array<Activation, 11> kActivations = {{
    {"relu", [](double x, double, double) { return std::max(x, 0.0); }},
    {"tanh", [](double x, double, double) { return std::tanh(x); }},
    {"sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"affine", [](double x, double a, double b) { return a * x + b; }, 1, 0},
    {"leakyrelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01},
    {"thresholdedrelu", [](double x, double a, double) { return x > a ? x : 0; }, 1},
    {"scaledtanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, 1, 1},
    {"hardsigmoid", [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); },
     0.2, 0.5},
    {"elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1},
    {"softsign", [](double x, double, double) { return x / (1 + std::fabs(x)); }},
    {"softplus", [](double x, double,
                    double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }},
}};

int64_t direction_count(const Recurrence& recurrence) {
  choice_of("direction", recurrence.direction, {"forward", "reverse", "bidirectional"});
  return recurrence.direction == "bidirectional" ? 2 : 1;
}

// The activations of all directions. Each consumes the next alpha and beta only if it has them.
std::vector<Activation> activations_of(const Recurrence& recurrence, const CellKind& kind) {
  const size_t count = kind.activations.size() * direction_count(recurrence);
  const Strings& names = recurrence.activations.empty() ? kind.activations : recurrence.activations;
  if (names.size() != kind.activations.size() && names.size() != 2 * kind.activations.size()) {
    fail("it has {} activations, but needs {}", names.size(), count);
  }
  std::vector<Activation> result;
  auto alpha = recurrence.activation_alpha.begin();
  auto beta = recurrence.activation_beta.begin();
  for (size_t i = 0; i < count; ++i) {
    const std::string& name = names[i % names.size()];
    const auto* known = std::ranges::find(kActivations, lower_case(name), &Activation::name);
    if (known == kActivations.end()) unsupported("the activation '{}' is not supported", name);
    Activation& activation = result.emplace_back(*known);
    if (activation.alpha && alpha != recurrence.activation_alpha.end()) activation.alpha = *alpha++;
    if (activation.beta && beta != recurrence.activation_beta.end()) activation.beta = *beta++;
  }
  return result;
}

void infer_layer(InferContext& c, const Recurrence& recurrence, const CellKind& kind) {
  activations_of(recurrence, kind);
  if (recurrence.layout != 0 && recurrence.layout != 1) {
    fail("layout is {}, but must be 0 or 1", recurrence.layout);
  }
  if (recurrence.clip && !(*recurrence.clip > 0)) fail("clip must be positive");
  const DType dtype = float_input(c, kX).dtype;
  for (const size_t i : {kW, kR, kBias, kInitialH, kInitialC, kPeepholes})
    expect_same_dtype(c, i, 0);
  const bool batch_first = recurrence.layout == 1;
  const Dims x = dims_of_rank(c, kX, "the input", 3);
  const Dim steps = x[batch_first ? 1 : 0];
  const Dim batch = x[batch_first ? 0 : 1];
  const Dim directions = direction_count(recurrence);
  Dim hidden = dims_of_rank(c, kR, "the recurrent weights", 3)[2];
  if (recurrence.hidden_size) {
    hidden = merge(hidden, *recurrence.hidden_size, "the recurrent weights and hidden_size");
  }
  const Dim rows = hidden * kind.gates;
  const Dims state =
      batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  expect_dims(c, kW, "the weights", {directions, rows, x[2]});
  expect_dims(c, kR, "the recurrent weights", {directions, rows, hidden});
  expect_dims(c, kBias, "the bias", {directions, rows * 2});
  expect_dims(c, kLengths, "the sequence lengths", {batch});
  expect_dims(c, kInitialH, "the initial hidden state", state);
  expect_dims(c, kInitialC, "the initial cell state", state);
  expect_dims(c, kPeepholes, "the peepholes", {directions, hidden * 3});
  c.set(0, {dtype, batch_first ? Dims{batch, steps, directions, hidden}
                               : Dims{steps, directions, batch, hidden}});
  for (size_t i = 0; i < kind.states; ++i) c.set(1 + i, {dtype, state});
}

// The parameters of one direction.
struct Cell {
  int64_t hidden;
  Doubles w;
  Doubles r;
  Doubles bias;
  Doubles peepholes;
  std::span<const Activation> activations;
  std::optional<float> clip;

  Doubles from_input(int64_t gate, std::span<const double> x) const {
    return affine(w, bias.data(), gate, x);
  }
  Doubles from_state(int64_t gate, std::span<const double> h) const {
    return affine(r, bias.data() + bias.size() / 2, gate, h);
  }
  Doubles from_both(int64_t gate, std::span<const double> x, std::span<const double> h) const {
    Doubles sums = from_input(gate, x);
    const Doubles recurrent = from_state(gate, h);
    for (int64_t j = 0; j < hidden; ++j) sums[j] += recurrent[j];
    return sums;
  }

  double activate(size_t which, double sum) const {
    return activations[which](clip ? std::clamp<double>(sum, -*clip, *clip) : sum);
  }

  Doubles affine(const Doubles& matrix, const double* offsets, int64_t gate,
                 std::span<const double> vector) const {
    Doubles sums(hidden);
    for (int64_t j = 0; j < hidden; ++j) {
      const double* row = matrix.data() + (gate * hidden + j) * vector.size();
      double sum = offsets[gate * hidden + j];
      for (size_t k = 0; k < vector.size(); ++k) sum += row[k] * vector[k];
      sums[j] = sum;
    }
    return sums;
  }
};

// The hidden state, then the cell state if there is one.
using States = std::vector<Doubles>;
using Step = FunctionRef<void(const Cell& cell, std::span<const double> x, States& states)>;

// Block `index` of an input that is cut into blocks of `size`; zeros if it is left out.
Doubles block_of(const RunContext& c, size_t input, int64_t index, int64_t size) {
  if (!c.has(input)) return Doubles(size);
  const Tensor& tensor = c.input(input);
  const size_t bytes = size * size_of(tensor.dtype());
  return to_doubles(
      Tensor::from_bytes(tensor.dtype(), {size}, {tensor.bytes() + index * bytes, bytes}));
}

class LayerRunner {
 public:
  LayerRunner(RunContext& c, const Recurrence& recurrence, CellKind kind)
      : c_(c),
        recurrence_(recurrence),
        kind_(std::move(kind)),
        batch_first_(recurrence.layout == 1),
        steps_(c.input(kX).shape()[batch_first_ ? 1 : 0]),
        batch_(c.input(kX).shape()[batch_first_ ? 0 : 1]),
        width_(c.input(kX).shape()[2]),
        hidden_(c.input(kR).shape()[2]),
        directions_(direction_count(recurrence)),
        y_(element_count(Shape{steps_, directions_, batch_, hidden_})),
        finals_(kind_.states, Doubles(directions_ * batch_ * hidden_)) {}

  void run(Step step) {
    const std::vector<Activation> activations = activations_of(recurrence_, kind_);
    const size_t per_direction = kind_.activations.size();
    const int64_t rows = kind_.gates * hidden_;
    const Ints lengths = c_.has(kLengths) ? to_ints(c_.input(kLengths)) : Ints(batch_, steps_);
    for (int64_t d = 0; d < directions_ && hidden_ > 0; ++d) {
      const Cell cell{hidden_,
                      block_of(c_, kW, d, rows * width_),
                      block_of(c_, kR, d, rows * hidden_),
                      block_of(c_, kBias, d, 2 * rows),
                      block_of(c_, kPeepholes, d, 3 * hidden_),
                      std::span(activations).subspan(d * per_direction, per_direction),
                      recurrence_.clip};
      for (int64_t n = 0; n < batch_; ++n) run_sequence(cell, d, n, lengths[n], step);
    }
    c_.set_doubles(0, y_);
    for (size_t i = 0; i < finals_.size(); ++i) c_.set_doubles(1 + i, finals_[i]);
  }

 private:
  void run_sequence(const Cell& cell, int64_t d, int64_t n, int64_t length, Step step) {
    if (length < 0 || length > steps_) {
      fail("a sequence length is {}, but the input has {} steps", length, steps_);
    }
    if (length == 0) return;
    const int64_t slot = batch_first_ ? n * directions_ + d : d * batch_ + n;
    States states;
    for (size_t i = 0; i < kind_.states; ++i) {
      states.push_back(block_of(c_, kInitialH + i, slot, hidden_));
    }
    const bool backwards = d == 1 || recurrence_.direction == "reverse";
    for (int64_t done = 0; done < length; ++done) {
      const int64_t t = backwards ? length - 1 - done : done;
      step(cell, block_of(c_, kX, batch_first_ ? n * steps_ + t : t * batch_ + n, width_), states);
      const int64_t row =
          batch_first_ ? (n * steps_ + t) * directions_ + d : t * directions_ * batch_ + slot;
      std::ranges::copy(states[0], &y_[row * hidden_]);
    }
    for (size_t i = 0; i < states.size(); ++i)
      std::ranges::copy(states[i], &finals_[i][slot * hidden_]);
  }

  RunContext& c_;
  const Recurrence& recurrence_;
  CellKind kind_;
  bool batch_first_;
  int64_t steps_;
  int64_t batch_;
  int64_t width_;
  int64_t hidden_;
  int64_t directions_;
  Doubles y_;
  States finals_;
};

}  // namespace

void LSTM::infer(InferContext& c) const {
  c.expect_inputs(3, 8);
  infer_layer(c, recurrence, lstm_kind());
}

void LSTM::run(RunContext& c) const {
  const auto step = [&](const Cell& cell, std::span<const double> x, States& states) {
    const Doubles input = cell.from_both(0, x, states[0]);
    const Doubles output = cell.from_both(1, x, states[0]);
    const Doubles forget = cell.from_both(2, x, states[0]);
    const Doubles candidate = cell.from_both(3, x, states[0]);
    for (int64_t j = 0; j < cell.hidden; ++j) {
      double& memory = states[1][j];
      const auto peek = [&](int64_t gate) {
        return cell.peepholes[gate * cell.hidden + j] * memory;
      };
      const double admit = cell.activate(0, input[j] + peek(0));
      const double keep = input_forget ? 1 - admit : cell.activate(0, forget[j] + peek(2));
      memory = keep * memory + admit * cell.activate(1, candidate[j]);
      states[0][j] = cell.activate(0, output[j] + peek(1)) * cell.activations[2](memory);
    }
  };
  LayerRunner(c, recurrence, lstm_kind()).run(step);
}

void GRU::infer(InferContext& c) const {
  c.expect_inputs(3, 6);
  infer_layer(c, recurrence, gru_kind());
}

void GRU::run(RunContext& c) const {
  const auto step = [&](const Cell& cell, std::span<const double> x, States& states) {
    Doubles& h = states[0];
    const Doubles update = cell.from_both(0, x, h);
    const Doubles reset = cell.from_both(1, x, h);
    const Doubles candidate = cell.from_input(2, x);
    Doubles recalled = linear_before_reset ? cell.from_state(2, h) : h;
    for (int64_t j = 0; j < cell.hidden; ++j) recalled[j] *= cell.activate(0, reset[j]);
    if (!linear_before_reset) recalled = cell.from_state(2, recalled);
    for (int64_t j = 0; j < cell.hidden; ++j) {
      const double keep = cell.activate(0, update[j]);
      h[j] = keep * h[j] + (1 - keep) * cell.activate(1, candidate[j] + recalled[j]);
    }
  };
  LayerRunner(c, recurrence, gru_kind()).run(step);
}

void RNN::infer(InferContext& c) const {
  c.expect_inputs(3, 6);
  infer_layer(c, recurrence, rnn_kind());
}

void RNN::run(RunContext& c) const {
  const auto step = [](const Cell& cell, std::span<const double> x, States& states) {
    states[0] = cell.from_both(0, x, states[0]);
    for (double& value : states[0]) value = cell.activate(0, value);
  };
  LayerRunner(c, recurrence, rnn_kind()).run(step);
}

}  // namespace octavo::ops
