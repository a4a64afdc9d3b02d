#include "quant/equalization/scale_channels.h"

#include <algorithm>

#include "compile/quantizers.h"
#include "formats/common/metadata/equalization_scales.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/normalization.h"

namespace octavo {
namespace {

bool changes_nothing(const Floats& gains) {
  return std::ranges::all_of(gains, [](float gain) { return gain == 1; });
}

class Scaler {
 public:
  Scaler(Graph& graph, const ChannelClasses& classes, const std::map<int64_t, float>& gains)
      : graph_(graph), classes_(classes), gains_(gains) {}

  void plan_layer(const WeightedLayer& layer, const ExtraGains* extra) {
    const Floats in =
        extra != nullptr ? extra->gains : gains_of(layer.input(), layer.groups * layer.inputs);
    const Floats out = gains_of(layer.output(), layer.channels());
    if (extra == nullptr && changes_nothing(in) && changes_nothing(out)) return;
    changes_[layer.node->output()] = {
        {{1, scaled_weights(layer, in, out)}}, extra, layer.map_rank()};
    if (!layer.bias) return;
    const Node& holder = layer.bias_add != nullptr ? *layer.bias_add : *layer.node;
    changes_[holder.output()]
        .constants[std::ranges::find(holder.inputs, layer.bias) - holder.inputs.begin()] =
        scaled(layer.bias, out);
    if (layer.bias_add != nullptr)
      record_equalization_scales(graph_, graph_.value(layer.node->output()).name, -1, out);
  }

  void plan_node(const Node& node) {
    for (const ValueId id : node.outputs) {
      const Floats gains = gains_of(id, std::ssize(classes_.of(id)));
      if (changes_nothing(gains)) continue;
      record_equalization_scales(graph_, graph_.value(id).name, classes_.axis(id), gains);
      for (size_t i = 1; node.op.is<ops::LayerNormalization>() && i < node.inputs.size(); ++i)
        changes_[id].constants[i] = scaled(node.inputs[i], gains);
    }
  }

  void apply() {
    std::map<const ExtraGains*, ValueId> products;
    rewrite(graph_, [&](Rewriter& r, const Node& node) -> ValueIds {
      const auto found = changes_.find(node.output());
      if (found == changes_.end()) return {};
      const Change& change = found->second;
      ValueIds inputs = node.inputs;
      for (const auto& [index, tensor] : change.constants)
        inputs[index] = graph_.add_constant(tensor, graph_.value(inputs[index]).name);
      if (change.extra != nullptr) {
        ValueId& product = products[change.extra];
        if (!product) product = multiply(inputs[0], *change.extra, change.map_rank);
        inputs[0] = product;
      }
      return r.add(node.op, inputs, node.outputs.size());
    });
  }

 private:
  // What changes in one node. It is worked out first, since a rewrite moves the nodes.
  struct Change {
    std::map<size_t, Tensor> constants;  // By input.
    const ExtraGains* extra = nullptr;
    int64_t map_rank = 0;
  };

  Floats gains_of(ValueId id, int64_t channels) const {
    Floats gains(channels, 1);
    const Ints classes = classes_.of(id);
    for (size_t c = 0; c < classes.size(); ++c) {
      if (const auto found = gains_.find(classes[c]); found != gains_.end())
        gains[c] = found->second;
    }
    return gains;
  }

  // The constant with each element along its last axis multiplied by a gain.
  Tensor scaled(ValueId constant, const Floats& gains) const {
    Tensor result = real_constant(graph_, constant).clone();
    const std::span<float> values = result.values<float>();
    for (size_t c = 0; c < gains.size(); ++c) values[c] *= gains[c];
    return result;
  }

  Tensor scaled_weights(const WeightedLayer& layer, const Floats& in, const Floats& out) const {
    Tensor result = real_constant(graph_, layer.weights()).clone();
    float* weight = result.values<float>().data();
    const int64_t taps = layer.taps();
    const bool inputs_first = layer.dense() || layer.transposed;
    const int64_t rows = inputs_first ? layer.inputs : layer.outputs;
    const int64_t columns = inputs_first ? layer.outputs : layer.inputs;
    for (int64_t row = 0; row < layer.groups * rows; ++row) {
      for (int64_t column = row / rows * columns, end = column + columns; column < end; ++column) {
        const float factor = inputs_first ? out[column] / in[row] : out[row] / in[column];
        for (int64_t tap = 0; tap < taps; ++tap) *weight++ *= factor;
      }
    }
    return result;
  }

  ValueId multiply(ValueId id, const ExtraGains& extra, int64_t map_rank) {
    Shape shape(std::max<int64_t>(map_rank - 1, 1), 1);
    shape[0] = std::ssize(extra.gains);
    const ValueId gains =
        graph_.add_constant(Tensor::of(shape, extra.gains), extra.name + "_gains");
    const ValueId product = graph_.add_node(ops::Mul{}, {id, gains}, 1, extra.name).output();
    graph_.set_name(product, extra.name);
    return product;
  }

  Graph& graph_;
  const ChannelClasses& classes_;
  const std::map<int64_t, float>& gains_;
  std::map<ValueId, Change> changes_;
};

}  // namespace

void scale_channels(Graph& graph, const std::vector<WeightedLayer>& layers,
                    const ChannelClasses& classes, const std::map<int64_t, float>& gains,
                    const std::vector<ExtraGains>& extras) {
  std::map<const WeightedLayer*, const ExtraGains*> extra_of;
  for (const ExtraGains& extra : extras) {
    for (const WeightedLayer* reader : extra.readers) extra_of[reader] = &extra;
  }
  Scaler scaler(graph, classes, gains);
  for (const WeightedLayer& layer : layers) scaler.plan_layer(layer, extra_of[&layer]);
  for (const Node& node : graph.nodes()) scaler.plan_node(node);
  scaler.apply();
}

}  // namespace octavo
