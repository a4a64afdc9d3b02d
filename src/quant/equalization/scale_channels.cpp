#include "quant/equalization/scale_channels.h"

#include <algorithm>

#include "compile/quantizers.h"
#include "formats/common/metadata/equalization_scales.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/normalization.h"

namespace octavo {
namespace {

bool changes_nothing(const Floats& scales) {
  return std::ranges::all_of(scales, [](float scale) { return scale == 1; });
}

class Scaler {
 public:
  Scaler(Graph& graph, const ChannelClasses& classes, const std::map<int64_t, float>& scales)
      : graph_(graph), classes_(classes), scales_(scales) {}

  void plan_layer(const WeightedLayer& layer, const ScalingMul* mul) {
    const Floats in =
        mul != nullptr ? mul->scales : scales_of(layer.input(), layer.groups * layer.inputs);
    const Floats out = scales_of(layer.output(), layer.channels());
    if (mul == nullptr && changes_nothing(in) && changes_nothing(out)) return;
    changes_[layer.node->output()] = {{{1, scaled_weights(layer, in, out)}}, mul, layer.map_rank()};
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
      const Floats scales = scales_of(id, std::ssize(classes_.of(id)));
      if (changes_nothing(scales)) continue;
      record_equalization_scales(graph_, graph_.value(id).name, classes_.axis(id), scales);
      for (size_t i = 1; node.op.is<ops::LayerNormalization>() && i < node.inputs.size(); ++i)
        changes_[id].constants[i] = scaled(node.inputs[i], scales);
    }
  }

  void apply() {
    std::map<const ScalingMul*, ValueId> products;
    rewrite(graph_, [&](Rewriter& r, const Node& node) -> ValueIds {
      const auto found = changes_.find(node.output());
      if (found == changes_.end()) return {};
      const Change& change = found->second;
      ValueIds inputs = node.inputs;
      for (const auto& [index, tensor] : change.constants)
        inputs[index] = graph_.add_constant(tensor, graph_.value(inputs[index]).name);
      if (change.mul != nullptr) {
        ValueId& product = products[change.mul];
        if (!product) product = multiply(inputs[0], *change.mul, change.map_rank);
        inputs[0] = product;
      }
      return r.add(node.op, inputs, node.outputs.size());
    });
  }

 private:
  // The changes to one node. All are planned first, since a rewrite moves the nodes.
  struct Change {
    std::map<size_t, Tensor> constants;  // By input.
    const ScalingMul* mul = nullptr;
    int64_t map_rank = 0;
  };

  Floats scales_of(ValueId id, int64_t channels) const {
    Floats scales(channels, 1);
    const Ints classes = classes_.of(id);
    for (size_t c = 0; c < classes.size(); ++c) {
      if (const auto found = scales_.find(classes[c]); found != scales_.end())
        scales[c] = found->second;
    }
    return scales;
  }

  // Returns the constant, multiplied by `scales` along its last axis.
  Tensor scaled(ValueId constant, const Floats& scales) const {
    Tensor result = real_constant(graph_, constant).clone();
    const std::span<float> values = result.values<float>();
    for (size_t c = 0; c < scales.size(); ++c) values[c] *= scales[c];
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

  ValueId multiply(ValueId id, const ScalingMul& mul, int64_t map_rank) {
    Shape shape(std::max<int64_t>(map_rank - 1, 1), 1);
    shape[0] = std::ssize(mul.scales);
    const ValueId scales = graph_.add_constant(Tensor::of(shape, mul.scales), mul.name + "_gains");
    const ValueId product = graph_.add_node(ops::Mul{}, {id, scales}, 1, mul.name).output();
    graph_.set_name(product, mul.name);
    return product;
  }

  Graph& graph_;
  const ChannelClasses& classes_;
  const std::map<int64_t, float>& scales_;
  std::map<ValueId, Change> changes_;
};

}  // namespace

void scale_channels(Graph& graph, const std::vector<WeightedLayer>& layers,
                    const ChannelClasses& classes, const std::map<int64_t, float>& scales,
                    const std::vector<ScalingMul>& muls) {
  std::map<const WeightedLayer*, const ScalingMul*> mul_of;
  for (const ScalingMul& mul : muls) {
    for (const WeightedLayer* reader : mul.readers) mul_of[reader] = &mul;
  }
  Scaler scaler(graph, classes, scales);
  for (const WeightedLayer& layer : layers) scaler.plan_layer(layer, mul_of[&layer]);
  for (const Node& node : graph.nodes()) scaler.plan_node(node);
  scaler.apply();
}

}  // namespace octavo
