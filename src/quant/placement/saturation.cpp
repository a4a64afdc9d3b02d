#include "quant/placement/saturation.h"

#include <algorithm>

#include "compile/functions.h"

namespace octavo {
namespace {

using kernels::Bounds;
using kernels::Unary;

// The inputs beyond which a node's output changes by less than 0.001.
Bounds sensitive_inputs(const Graph& graph, const Node& node) {
  const auto [function, alpha, beta] = unary_function(graph, node).value_or(kernels::Activation());
  if (function == Unary::kHardSwish) return {.low = -3};
  if (function == Unary::kHardSigmoid && alpha > 0) return {-beta / alpha, (1 - beta) / alpha};
  if (function == Unary::kSigmoid) return {-7, 7};
  if (function == Unary::kTanh) return {-4, 4};
  if (function == Unary::kGelu || function == Unary::kGeluTanh) return {.low = -3.5F};
  if (function == Unary::kMish || (function == Unary::kSwish && alpha >= 1)) return {.low = -9.2F};
  return {};
}

}  // namespace

void narrow_to_what_is_read(const Graph& graph, const Placement& placement,
                            std::vector<quant::TensorChoice>& groups) {
  const std::vector<std::vector<const Node*>> readers = graph.consumers();
  std::vector<Bounds> needed(groups.size(), {0, 0});
  for (const auto& [id, point] : placement.points) {
    Bounds& own = needed[point.group];
    if (graph.value(id).uses > std::ssize(readers[id.index])) own = {};  // It is an output.
    if (!point.observed) continue;
    for (const Node* reader : readers[id.index]) {
      const Bounds read = sensitive_inputs(graph, *reader);
      own = {std::min(own.low, read.low), std::max(own.high, read.high)};
    }
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    quant::TensorChoice& range = groups[i];
    const auto [low, high] = needed[i];
    if (range.pinned || range.bits > 8 || low == high) continue;
    // Rounding the zero point shifts the range, so it keeps a step to spare.
    const float step = (std::min(range.high, high) - std::max(range.low, low)) / UINT8_MAX;
    range.low = std::max(range.low, low - step);
    range.high = std::min(range.high, high + step);
  }
}

}  // namespace octavo
