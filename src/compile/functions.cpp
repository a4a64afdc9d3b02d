#include "compile/functions.h"

#include <limits>

#include "base/dtype.h"
#include "ops/elementwise/activation.h"
#include "runtime/engine_ops.h"

namespace octavo {

std::optional<float> scalar_constant(const Graph& graph, ValueId id) {
  const Tensor* constant = graph.constant(id);
  if (constant == nullptr || constant->size() != 1) return std::nullopt;
  return static_cast<float>(scalar_of(*constant));
}

std::optional<UnaryFunction> unary_function(const Graph& graph, const Node& node) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (graph.type(node.output()).dtype != DType::kFloat32) return std::nullopt;
  if (node.op.is<ops::Relu>()) return UnaryFunction{"Clip", 0, kInfinity};
  if (node.op.is<ops::Clip>()) {
    const std::optional<float> low =
        node.input(1) ? scalar_constant(graph, node.inputs[1]) : -kInfinity;
    const std::optional<float> high =
        node.input(2) ? scalar_constant(graph, node.inputs[2]) : kInfinity;
    if (!low || !high || !(*low <= *high)) return std::nullopt;
    return UnaryFunction{"Clip", *low, *high};
  }
  if (const auto* gelu = node.op.as<ops::Gelu>())
    return UnaryFunction{gelu->approximate == "tanh" ? "GeluTanh" : "Gelu"};
  if (!engine::unary_named(node.op.name())) return std::nullopt;
  UnaryFunction function{std::string(node.op.name())};
  for (const Field& field : node.op.fields()) {
    (field.name == "alpha" ? function.alpha : function.beta) = *std::get<float*>(field.pointer);
  }
  return function;
}

}  // namespace octavo
