#include "compile/functions.h"

#include <array>
#include <limits>

#include "ops/elementwise/activation.h"
#include "passes/match.h"

namespace octavo {
namespace {

using kernels::Activation;
using kernels::Binary;
using kernels::Unary;

constexpr auto kUnaries = std::to_array<std::pair<std::string_view, Unary>>({
    {"Abs", Unary::kAbs},
    {"Elu", Unary::kElu},
    {"Erf", Unary::kErf},
    {"Exp", Unary::kExp},
    {"HardSigmoid", Unary::kHardSigmoid},
    {"HardSwish", Unary::kHardSwish},
    {"LeakyRelu", Unary::kLeakyRelu},
    {"Mish", Unary::kMish},
    {"Neg", Unary::kNeg},
    {"Reciprocal", Unary::kReciprocal},
    {"Sigmoid", Unary::kSigmoid},
    {"Sqrt", Unary::kSqrt},
    {"Swish", Unary::kSwish},
    {"Tanh", Unary::kTanh},
});

constexpr auto kBinaries = std::to_array<std::pair<std::string_view, Binary>>({
    {"Add", Binary::kAdd},
    {"Sub", Binary::kSub},
    {"Mul", Binary::kMul},
    {"Div", Binary::kDiv},
    {"Max", Binary::kMax},
    {"Min", Binary::kMin},
    {"PRelu", Binary::kPRelu},
});

template <class Function, size_t kSize>
std::optional<Function> find(const std::array<std::pair<std::string_view, Function>, kSize>& table,
                             std::string_view name) {
  for (const auto& [key, function] : table) {
    if (key == name) return function;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Activation> unary_function(const Graph& graph, const Node& node) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (graph.type(node.output()).dtype != DType::kFloat32) return std::nullopt;
  if (node.op.is<ops::Relu>()) return Activation{Unary::kClip, 0, kInfinity};
  if (node.op.is<ops::Clip>()) {
    const std::optional<float> low =
        node.input(1) ? passes::constant_scalar(graph, node.inputs[1]) : -kInfinity;
    const std::optional<float> high =
        node.input(2) ? passes::constant_scalar(graph, node.inputs[2]) : kInfinity;
    if (!low || !high || !(*low <= *high)) return std::nullopt;
    return Activation{Unary::kClip, *low, *high};
  }
  if (const auto* gelu = node.op.as<ops::Gelu>())
    return Activation{gelu->approximate == "tanh" ? Unary::kGeluTanh : Unary::kGelu};
  const std::optional<Unary> unary = find(kUnaries, node.op.name());
  if (!unary) return std::nullopt;
  Activation function{*unary};
  for (const Field& field : node.op.fields()) {
    (field.name == "alpha" ? function.alpha : function.beta) = *std::get<float*>(field.pointer);
  }
  return function;
}

std::optional<Binary> binary_function(const Node& node) {
  return node.inputs.size() == 2 ? find(kBinaries, node.op.name()) : std::nullopt;
}

}  // namespace octavo
