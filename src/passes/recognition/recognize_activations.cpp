// Activations that exporters spell out. Each has many spellings, so their parts are recognised by
// what they compute: a line, a polynomial, a pair of slopes.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/dtype.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace octavo::passes {
namespace {

constexpr int kMaxDepth = 7;  // No spelling nests further.

// slope * x + offset
struct Line {
  ValueId x;
  double slope = 1;
  double offset = 0;
};

std::optional<Line> line_of(const Graph& graph, const Node& node) {
  if (node.op.is<ops::Neg>()) return Line{node.input(0), -1};
  if (!node.op.is<ops::Add, ops::Sub, ops::Mul, ops::Div>()) return std::nullopt;
  if (const std::optional<double> c = scalar_operand(graph, node, 1)) {
    if (node.op.is<ops::Mul, ops::Div>())
      return Line{node.input(0), node.op.is<ops::Mul>() ? *c : 1 / *c};
    return Line{node.input(0), 1, node.op.is<ops::Add>() ? *c : -*c};
  }
  const std::optional<double> c = scalar_operand(graph, node, 0);
  return c && node.op.is<ops::Sub>() ? std::optional(Line{node.input(1), -1, *c}) : std::nullopt;
}

// Extends the line backwards over scalar arithmetic that nothing else reads.
Line extended(const Rewriter& r, Line line) {
  for (int step = 0; step < kMaxDepth && r.used_once(line.x); ++step) {
    const Node* node = r.graph().producer(line.x);
    const std::optional<Line> inner = node != nullptr ? line_of(r.graph(), *node) : std::nullopt;
    if (!inner) break;
    line = {inner->x, line.slope * inner->slope, line.slope * inner->offset + line.offset};
  }
  return line;
}

// Coefficients, from the constant one up.
using Cubic = std::array<double, 4>;

std::optional<Cubic> product(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> polynomial(const Graph& graph, ValueId id, ValueId x, int depth = kMaxDepth) {
  if (id == x) return Cubic{0, 1};
  const Node* node =
      graph.produced_by<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Neg, ops::Pow>(id);
  if (node == nullptr || depth == 0) return std::nullopt;
  const std::optional<Line> line = line_of(graph, *node);
  std::optional<Cubic> a = polynomial(graph, line ? line->x : node->input(0), x, depth - 1);
  if (!a) return std::nullopt;
  if (line) {
    for (double& coefficient : *a) coefficient *= line->slope;
    (*a)[0] += line->offset;
    return a;
  }
  if (node->op.is<ops::Pow>()) {
    const std::optional<double> exponent = scalar_operand(graph, *node, 1);
    const std::optional<Cubic> square = product(*a, *a);
    if (square && exponent == 3.0) return product(*square, *a);
    return exponent == 2.0 ? square : std::nullopt;
  }
  const std::optional<Cubic> b = polynomial(graph, node->input(1), x, depth - 1);
  if (!b || !node->op.is<ops::Add, ops::Mul>()) return std::nullopt;
  if (node->op.is<ops::Mul>()) return product(*a, *b);
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

bool is_about(const Cubic& found, const Cubic& expected) {
  return std::ranges::equal(found, expected,
                            [](double a, double b) { return passes::is_about(a, b); });
}

// The upper bound of a Clip from 0.
std::optional<double> height_of(const Graph& graph, const Node& clip) {
  if (!clip.op.is<ops::Clip>() || constant_scalar(graph, clip.input(1)) != 0.0) return {};
  const std::optional<double> height = constant_scalar(graph, clip.input(2));
  return height > 0.0 ? height : std::nullopt;
}

// factor * op(x)
struct Activation {
  Op op;
  double factor = 1;
};

// For x * (slope * gate(inner) + offset), where the gate is Erf or Tanh and `inner` is of x.
std::optional<Activation> as_gelu(const Node& gate, const Line& outer, Cubic inner) {
  const double sign = inner[1] < 0 ? -1 : 1;  // Both gates are odd.
  for (double& coefficient : inner) coefficient *= sign;
  const double gain = std::sqrt(2 / std::numbers::pi);
  const bool exact = gate.op.is<ops::Erf>();
  const Cubic expected =
      exact ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, gain, 0, gain * 0.044715};
  if (outer.offset != sign * outer.slope || !is_about(inner, expected)) return std::nullopt;
  return Activation{ops::Gelu{exact ? "none" : "tanh"}, 2 * outer.offset};
}

// Matches x * outer as an activation of x, such as Swish or GELU.
std::optional<Activation> as_gated(const Rewriter& r, ValueId x, const Line& outer) {
  const Node* gate =
      r.sole_producer<ops::Erf, ops::Tanh, ops::Sigmoid, ops::HardSigmoid, ops::Clip>(outer.x);
  if (gate == nullptr) return std::nullopt;
  const Node* softplus = r.graph().produced_by<ops::Softplus>(gate->input(0));
  if (gate->op.is<ops::Tanh>() && softplus != nullptr && softplus->input(0) == x &&
      outer.offset == 0) {
    return Activation{ops::Mish{}, outer.slope};
  }
  const std::optional<Cubic> inner = polynomial(r.graph(), gate->input(0), x);
  if (!inner) return std::nullopt;
  if (gate->op.is<ops::Erf, ops::Tanh>()) return as_gelu(*gate, outer, *inner);
  const auto [constant, linear, square, cube] = *inner;
  if (outer.offset != 0 || square != 0 || cube != 0) return std::nullopt;
  if (gate->op.is<ops::Sigmoid>()) {
    if (constant != 0) return std::nullopt;
    return Activation{ops::Swish{static_cast<float>(linear)}, outer.slope};
  }
  const auto* hard = gate->op.as<ops::HardSigmoid>();
  const std::optional<double> height = hard != nullptr ? 1.0 : height_of(r.graph(), *gate);
  if (!height) return std::nullopt;
  const Cubic ramp = hard != nullptr
                         ? Cubic{hard->alpha * constant + hard->beta, hard->alpha * linear}
                         : Cubic{constant / *height, linear / *height};
  if (!is_about(ramp, {0.5, 1.0 / 6})) return std::nullopt;
  return Activation{ops::HardSwish{}, outer.slope * *height};
}

// A leftover factor cancels against its inverse, or folds into the next layer, in a later pass.
ValueId emit(Rewriter& r, ValueId x, const Activation& activation) {
  const ValueId y = r.add(activation.op, {x});
  if (static_cast<float>(activation.factor) == 1) return y;
  return r.add(ops::Mul{}, {y, r.scalar(activation.factor, r.type(y).dtype)});
}

ValueId recognize_gated(Rewriter& r, const Node& node) {
  for (const size_t side : {0, 1}) {
    const Line plain = extended(r, {node.input(side)});
    if (plain.offset != 0) continue;
    if (auto found = as_gated(r, plain.x, extended(r, {node.input(1 - side)}))) {
      found->factor *= plain.slope;
      return emit(r, plain.x, *found);
    }
  }
  return {};
}

// For outer.slope * Clip(a line, 0, height), which must run from 0 to 1 and be a half at 0.
ValueId recognize_hard_sigmoid(Rewriter& r, const Node& clip, double outer_slope) {
  const std::optional<double> height = height_of(r.graph(), clip);
  if (!height || std::fabs(*height * outer_slope - 1) > 1e-3) return {};
  const Line inner = extended(r, {clip.input(0)});
  if (!passes::is_about(inner.offset / *height, 0.5)) return {};
  const ops::HardSigmoid op{static_cast<float>(inner.slope / *height),
                            static_cast<float>(inner.offset / *height)};
  return emit(r, inner.x, {op, *height * outer_slope});
}

// x times `above` where it is positive and `below` where it is negative, all times `factor`.
struct Slopes {
  double above = 1;
  double below = 1;
  ValueId factor;  // A constant tensor, or none.
};

std::optional<Slopes> slopes_of(const Graph& graph, ValueId id, ValueId x, int depth = kMaxDepth) {
  if (id == x) return Slopes{};
  const Node* node = graph.produced_by<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Neg, ops::Abs,
                                       ops::Relu, ops::Clip>(id);
  if (node == nullptr || depth == 0) return std::nullopt;
  const std::optional<Line> line = line_of(graph, *node);
  const std::optional<Slopes> a = slopes_of(graph, line ? line->x : node->input(0), x, depth - 1);
  if (!a || (line && line->offset != 0)) return std::nullopt;
  if (line) return Slopes{a->above * line->slope, a->below * line->slope, a->factor};
  if (a->factor) return std::nullopt;
  const Op& op = node->op;
  if (op.is<ops::Abs>()) return Slopes{std::fabs(a->above), -std::fabs(a->below)};
  if (op.is<ops::Relu>()) return Slopes{std::max(a->above, 0.0), std::min(a->below, 0.0)};
  if (op.is<ops::Clip>() && !node->input(1) && constant_scalar(graph, node->input(2)) == 0.0) {
    return Slopes{std::min(a->above, 0.0), std::max(a->below, 0.0)};
  }
  if (op.is<ops::Mul>() && graph.constant(node->input(1)) != nullptr &&
      broadcasts_into(graph, node->input(1), x)) {
    return Slopes{a->above, a->below, node->input(1)};
  }
  const auto b =
      op.is<ops::Add, ops::Sub>() ? slopes_of(graph, node->input(1), x, depth - 1) : std::nullopt;
  if (!b || b->factor) return std::nullopt;
  const double sign = op.is<ops::Add>() ? 1 : -1;
  return Slopes{a->above + sign * b->above, a->below + sign * b->below};
}

ValueId emit_leaky(Rewriter& r, ValueId x, double slope, ValueId factor) {
  if (!factor) return r.add(ops::LeakyRelu{static_cast<float>(slope)}, {x});
  return r.add(ops::PRelu{}, {x, r.add(ops::Mul{}, {factor, r.scalar(slope, r.type(x).dtype)})});
}

// Relu(x) plus or minus something that is 0 where x is positive.
ValueId recognize_leaky_sum(Rewriter& r, const Node& node) {
  const bool adds = node.op.is<ops::Add>();
  for (size_t side = 0; side < (adds ? 2 : 1); ++side) {
    const Node* relu = r.graph().produced_by<ops::Relu>(node.input(side));
    if (relu == nullptr) continue;
    const std::optional<Slopes> rest = slopes_of(r.graph(), node.input(1 - side), relu->input(0));
    if (rest && rest->above == 0)
      return emit_leaky(r, relu->input(0), adds ? rest->below : -rest->below, rest->factor);
  }
  return {};
}

ValueId recognize_leaky_max(Rewriter& r, const Node& node) {
  for (const size_t side : {0, 1}) {
    const ValueId x = node.input(side);
    const std::optional<Slopes> other = slopes_of(r.graph(), node.input(1 - side), x);
    if (other && !other->factor && other->above <= 1 && other->below <= 1)
      return emit_leaky(r, x, other->below, {});
  }
  return {};
}

ValueId recognize_leaky_choice(Rewriter& r, const Node& node) {
  const Node* test =
      r.graph().produced_by<ops::Greater, ops::GreaterOrEqual, ops::Less, ops::LessOrEqual>(
          node.input(0));
  if (test == nullptr || scalar_operand(r.graph(), *test, 1) != 0.0) return {};
  const size_t positive = test->op.is<ops::Greater, ops::GreaterOrEqual>() ? 1 : 2;
  const ValueId x = test->input(0);
  const auto other =
      node.input(positive) == x ? slopes_of(r.graph(), node.input(3 - positive), x) : std::nullopt;
  return other ? emit_leaky(r, x, other->below, other->factor) : ValueId();
}

ValueId recognize(Rewriter& r, const Node& node) {
  const Op& op = node.op;
  if (op.is<ops::Clip>()) return recognize_hard_sigmoid(r, node, 1);
  if (const std::optional<Line> line = line_of(r.graph(), node)) {
    const Node* clip = r.sole_producer<ops::Clip>(line->x);
    return clip != nullptr && line->offset == 0 ? recognize_hard_sigmoid(r, *clip, line->slope)
                                                : ValueId();
  }
  if (op.is<ops::Mul>()) return recognize_gated(r, node);
  if (op.is<ops::Add, ops::Sub>()) return recognize_leaky_sum(r, node);
  if (op.is<ops::Max>() && node.inputs.size() == 2) return recognize_leaky_max(r, node);
  return op.is<ops::Where>() ? recognize_leaky_choice(r, node) : ValueId();
}

}  // namespace

ValueIds recognize_activation(Rewriter& r, const Node& node) {
  return is_float(r.type(node.output()).dtype) ? replacement(recognize(r, node)) : ValueIds();
}

}  // namespace octavo::passes
