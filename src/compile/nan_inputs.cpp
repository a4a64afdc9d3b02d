#include "compile/nan_inputs.h"

#include <algorithm>

#include "base/dtype.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"

namespace octavo {
namespace {

bool quantizes(const Node& node) {
  return node.op.is<ops::QuantizeLinear, ops::DynamicQuantizeLinear>() ||
         std::ranges::any_of(node.op.subgraphs(), [](const Subgraph& body) {
           return std::ranges::any_of(body->nodes(), quantizes);
         });
}

bool tests_for_nan(const Node& node) {
  return node.op.is<ops::IsNaN>() || (node.op.is<ops::Equal>() && node.inputs[0] == node.inputs[1]);
}

}  // namespace

std::vector<size_t> inputs_that_hide_nan(const Graph& graph) {
  // For each value, what a NaN in it meets downstream. Only floats can carry one.
  std::vector<bool> quantized(graph.value_count());
  std::vector<bool> tested(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const auto passes_to = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(node->outputs, [&](ValueId id) {
        return marks[id.index] && is_float(graph.type(id).dtype);
      });
    };
    const bool hides = quantizes(*node) || passes_to(quantized);
    const bool tests = tests_for_nan(*node) || passes_to(tested);
    for (const ValueId id : node->inputs) {
      if (id && hides) quantized[id.index] = true;
      if (id && tests) tested[id.index] = true;
    }
  }
  std::vector<size_t> inputs;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const ValueId id = graph.inputs()[i].value;
    if (graph.type(id).dtype == DType::kFloat32 && quantized[id.index] && !tested[id.index])
      inputs.push_back(i);
  }
  return inputs;
}

}  // namespace octavo
