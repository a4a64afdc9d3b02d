#include "quant/reconstruction/rectifiers.h"

#include <map>

#include "compile/functions.h"
#include "ops/elementwise/binary.h"

namespace octavo {

std::vector<Rectifier> find_rectifiers(const Graph& graph,
                                       const std::vector<WeightedLayer>& layers) {
  std::map<ValueId, size_t> feeders;
  for (size_t i = 0; i < layers.size(); ++i) feeders[layers[i].output()] = i;
  const auto batcher = [&](ValueId id) {
    const auto found = feeders.find(id);
    return found != feeders.end() && graph.value(id).uses == 1 ? std::optional(found->second)
                                                               : std::nullopt;
  };
  std::vector<Rectifier> rectifiers;
  for (const Node& node : graph.nodes()) {
    if (node.op.is<ops::Add>()) {
      const std::optional<size_t> layer =
          std::max(batcher(node.inputs[0]), batcher(node.inputs[1]));
      if (!layer) continue;
      // Broadcasting must leave the channels as they are.
      const TensorType& before = graph.type(layers[*layer].output());
      const TensorType& after = graph.type(node.output());
      const int64_t axis = layers[*layer].dense() ? -1 : 1;
      if (after.has_rank() && after.rank() == before.rank() && after.dim(axis) == before.dim(axis))
        feeders.emplace(node.output(), *layer);
    } else if (const std::optional<kernels::Activation> function = unary_function(graph, node);
               function && function->function == kernels::Unary::kClip) {
      if (const std::optional<size_t> layer = batcher(node.inputs[0]))
        rectifiers.push_back({&node, *layer, function->alpha, function->beta});
    }
  }
  return rectifiers;
}

Im2colMeans channel_means(const Tensor& values) {
  return {WeightedLayer{.inputs = values.shape().back()}, values};
}

Im2colMeans channel_slopes(const Rectifier& rectifier, const Tensor& values) {
  Tensor inside(DType::kUInt8, values.shape());
  const float* from = values.values<float>().data();
  uint8_t* to = inside.values<uint8_t>().data();
  const float low = rectifier.low;
  const float high = rectifier.high;
  for (int64_t i = 0, size = values.size(); i < size; ++i)
    to[i] = static_cast<uint8_t>(int{from[i] > low} & int{from[i] < high});
  return channel_means(inside);
}

}  // namespace octavo
