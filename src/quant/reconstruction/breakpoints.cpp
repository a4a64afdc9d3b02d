#include "quant/reconstruction/breakpoints.h"

#include "base/vectorized.h"
#include "compile/functions.h"
#include "ops/elementwise/binary.h"

namespace octavo {

std::vector<Breakpoint> list_breakpoints(const Graph& graph,
                                         const std::vector<WeightedLayer>& layers) {
  std::map<ValueId, size_t> layer_behind;
  for (size_t i = 0; i < layers.size(); ++i) layer_behind[layers[i].output()] = i;
  const auto sole_layer = [&](ValueId id) -> std::optional<size_t> {
    if (!layer_behind.contains(id) || graph.value(id).uses != 1) return std::nullopt;
    return layer_behind.at(id);
  };
  std::vector<Breakpoint> breakpoints;
  size_t next = 0;
  for (const Node& node : graph.nodes()) {
    if (next < layers.size() && layers[next].node == &node) {
      breakpoints.push_back({next, layers[next].input(), layers[next].map_rank()});
      ++next;
    } else if (node.op.is<ops::Add>()) {
      const auto layer = std::max(sole_layer(node.inputs[0]), sole_layer(node.inputs[1]));
      if (!layer) continue;
      // Broadcasting must leave the channels as they are.
      const TensorType& before = graph.type(layers[*layer].output());
      const TensorType& after = graph.type(node.output());
      const int64_t axis = layers[*layer].dense() ? -1 : 1;
      if (after.has_rank() && after.rank() == before.rank() && after.dim(axis) == before.dim(axis))
        layer_behind.emplace(node.output(), *layer);
    } else if (const std::optional<kernels::Activation> function = unary_function(graph, node);
               function && function->function == kernels::Unary::kClip) {
      const kernels::Bounds limits{function->alpha, function->beta};
      if (const auto layer = sole_layer(node.inputs[0]))
        breakpoints.push_back({*layer, node.output(), layers[*layer].map_rank(), limits});
    }
  }
  return breakpoints;
}

Im2colMeans channel_means(const Tensor& values) {
  return {WeightedLayer{.inputs = values.shape().back()}, values};
}

Im2colMeans channel_slopes(kernels::Bounds limits, const Tensor& values) {
  Tensor inside(DType::kUInt8, values.shape());
  vectorized([from = values.values<float>(), bytes = inside.values<uint8_t>(), limits] {
    const auto [low, high] = limits;
    const float* x = from.data();
    uint8_t* __restrict to = bytes.data();
    for (size_t i = 0, size = from.size(); i < size; ++i)
      to[i] = static_cast<uint8_t>(int{x[i] > low} & int{x[i] < high});
  });
  return channel_means(inside);
}

}  // namespace octavo
