#include "tune/search/search_space.h"

#include <algorithm>
#include <cmath>

#include "compile/functions.h"
#include "compile/quantizers.h"
#include "quant/placement/placement.h"

namespace octavo::tuning {
namespace {

float absolute_maximum(const Tensor& weights) {
  float largest = 0;
  for (const float weight : weights.values<float>()) largest = std::max(largest, std::abs(weight));
  return largest;
}

}  // namespace

void SearchSpace::set_range(quant::Choices& choices, size_t group, double low, double high) const {
  for (const std::string& name : groups[group]) {
    quant::TensorChoice& tensor = choices.tensors.at(name);
    tensor.low = static_cast<float>(std::min(low, 0.0));
    tensor.high = static_cast<float>(std::max(high, 0.0));
    tensor.pinned = true;
  }
}

SearchSpace search_space_of(const ReconstructedNetwork& network, quant::Choices start) {
  const Graph& float_graph = network.float_graph();
  const std::vector<WeightedLayer> layers = survey_layers(float_graph).layers;
  const Placement placement = place_quantizers(float_graph, layers, start);
  const auto ranges = group_choices(float_graph, layers, placement, start);
  const auto name_of = [&](ValueId id) { return float_graph.value(id).name; };
  SearchSpace space{.start = std::move(start)};
  space.groups.resize(placement.groups);
  for (const auto& [id, point] : placement.points) {
    space.groups[point.group].push_back(name_of(id));
    quant::TensorChoice& tensor = space.start.tensors[name_of(id)];
    tensor.low = ranges[point.group].low;
    tensor.high = ranges[point.group].high;
  }
  const auto readers = float_graph.consumers();
  for (size_t i = 0; i < layers.size(); ++i) {
    if (placement.layers[i].precision != quant::Precision::kInt8) continue;
    const WeightedLayer& layer = layers[i];
    ValueId output = layer.output();
    if (const auto& next = readers[output.index];
        next.size() == 1 && unary_function(float_graph, *next[0])) {
      output = next[0]->output();
    }
    space.start.layers.try_emplace(layer.node->name, placement.layers[i]);
    space.layers.push_back({layer.node->name, placement.points.at(layer.input()).group,
                            absolute_maximum(real_constant(float_graph, layer.weights())),
                            name_of(layer.input()), name_of(output), network.rounding_errors(i)});
  }
  return space;
}

}  // namespace octavo::tuning
