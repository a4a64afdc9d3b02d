#include "quant/qdq/qdq_graph.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "quant/qdq/schemes.h"
#include "quant/targets/target_profile.h"

namespace octavo {
namespace {

using quant::Precision;

class QdqBuilder {
 public:
  explicit QdqBuilder(const PlacedNetwork& network)
      : source_(network.graph),
        placement_(network.placement),
        profile_(profile_of(placement_.target)),
        quantizers_(network.quantizers),
        result_{.copies = ValueIds(source_.value_count())},
        dequantized_(source_.value_count()) {}

  QdqGraph run(const std::vector<WeightedLayer>& layers,
               const std::vector<QuantizedWeights>& integers) {
    graph_.metadata = source_.metadata;
    for (const Port& port : source_.inputs()) {
      define(port.value, graph_.add_input(port.name, source_.type(port.value), port.layout));
    }
    size_t next = 0;
    for (const Node& node : source_.nodes()) {
      if (next < layers.size() && layers[next].node == &node) {
        add_layer(layers[next], placement_.layers[next], integers[next]);
        ++next;
      } else if (!copies_[node.output().index]) {
        copy(node);
      }
    }
    for (Port port : source_.outputs()) {
      port.value =
          point_of(port.value).exclusive ? dequantized_[port.value.index] : original(port.value);
      graph_.add_output(port.name, port.value);
      graph_.set_output(graph_.outputs().size() - 1, port);
    }
    graph_.remove_unused();
    return std::move(result_);
  }

 private:
  ValueId add(Op op, ValueIds inputs, const std::string& node_name, const std::string& value_name) {
    const ValueId id = graph_.add_node(std::move(op), std::move(inputs), 1, node_name).output();
    graph_.set_name(id, value_name);
    return id;
  }

  // Passes leave some values without a name.
  std::string name_of(ValueId id, const std::string& fallback) const {
    const std::string& name = source_.value(id).name;
    return name.empty() ? fallback : name;
  }

  // Returns the copy of a value before any quantizer. Constants are copied on first use.
  ValueId original(ValueId id) {
    if (!id) return id;
    // A dense layer may come before the node that dequantizes its bias.
    ValueId& copy = copies_[id.index];
    if (!copy && source_.constant(id) == nullptr)
      copy = graph_.add_constant(real_constant(source_, id), source_.value(id).name);
    if (!copy) copy = graph_.add_constant(source_.value(id).constant, source_.value(id).name);
    return copy;
  }

  QuantizationPoint point_of(ValueId id) const {
    const auto found = placement_.points.find(id);
    return found != placement_.points.end() ? found->second : QuantizationPoint();
  }

  ValueId round_trip(ValueId x, Quantizer quantizer, const std::string& name) {
    if (profile_.prefers_uint8 && quantizer.spec.bits == 8)
      quantizer = quant::as_unsigned(quantizer);
    const ValueId scale = graph_.add_constant(Tensor::scalar(quantizer.scale), name + "_scale");
    const ValueId zero = graph_.add_constant(
        from_ints(quantizer.dtype(), {}, {quantizer.zero_point}), name + "_zero_point");
    const ValueId integers =
        add(ops::QuantizeLinear{}, {x, scale, zero}, name + "_quantize", name + "_quantized");
    return add(ops::DequantizeLinear{}, {integers, scale, zero}, name + "_dequantize",
               name + "_dequantized");
  }

  void define(ValueId id, ValueId copy) {
    copies_[id.index] = copy;
    if (!placement_.points.contains(id)) return;
    const Node* producer = source_.producer(id);
    dequantized_[id.index] =
        round_trip(copy, quantizers_[point_of(id).group],
                   name_of(id, producer != nullptr ? producer->name : "input"));
  }

  // A target that hoists the quantizer after a Concat would not merge it with one on the input.
  bool reads_dequantized(const Node& node, ValueId id) const {
    const QuantizationPoint output = point_of(node.output());
    const bool redundant = profile_.hoists_concat_quantizer && node.op.is<ops::Concat>() &&
                           output.for_all && output.group == point_of(id).group;
    return point_of(id).for_all && !redundant;
  }

  // Writes Swish as x * Sigmoid(x). The sigmoid's range is [0, 1], so it needs no calibration.
  bool add_integer_swish(const Node& node) {
    const auto* swish = node.op.as<ops::Swish>();
    const auto is_uint8 = [&](ValueId id) {
      return point_of(id).for_all && quantizers_[point_of(id).group].dtype() == DType::kUInt8;
    };
    if (!profile_.splits_swish || swish == nullptr || swish->alpha != 1 ||
        !is_uint8(node.inputs[0]) || !is_uint8(node.output()))
      return false;
    const ValueId x = dequantized_[node.inputs[0].index];
    const std::string name = node.name + "_sigmoid";
    const ValueId gate = round_trip(add(ops::Sigmoid{}, {x}, name, name),
                                    quant::quantizer_for({0, 1}, quant::Scheme::kAsymmetric), name);
    define(node.output(), add(ops::Mul{}, {x, gate}, node.name, source_.value(node.output()).name));
    return true;
  }

  void copy(const Node& node) {
    if (add_integer_swish(node)) return;
    ValueIds inputs;
    for (const ValueId id : node.inputs)
      inputs.push_back(reads_dequantized(node, id) ? dequantized_[id.index] : original(id));
    // Repeating the quantizer before a clamp changes no result, and lets the node before it fuse.
    if (const QuantizationPoint point = point_of(node.output());
        point.covers_clip && !quant::quantizer_subsumes(source_, node, quantizers_[point.group])) {
      inputs[0] = round_trip(inputs[0], quantizers_[point.group], node.name + "_input");
    }
    const ValueIds outputs =
        graph_.add_node(node.op, std::move(inputs), node.outputs.size(), node.name).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      graph_.set_name(outputs[i], source_.value(node.outputs[i]).name);
      define(node.outputs[i], outputs[i]);
    }
  }

  // The quantized value that a float layer's input is, or is selected from, if there is one.
  ValueId quantized_origin(ValueId id) const {
    if (point_of(id).exclusive) return id;
    for (const Node* node = source_.producer(id);
         node != nullptr && only_selects(source_, *node) && !node->op.is<ops::Concat>();
         node = source_.producer(node->inputs[0])) {
      if (point_of(node->inputs[0]).for_all) return node->inputs[0];
    }
    return {};
  }

  // Some targets quantize the weights of any layer between a DequantizeLinear and a QuantizeLinear,
  // even across selecting operators. For them, Cast, Sub and Mul dequantize a float layer's input.
  ValueId float_input(const WeightedLayer& layer) {
    const ValueId origin = quantized_origin(layer.input());
    if (!origin || !profile_.quantizes_float_layers) return original(layer.input());
    const Quantizer& quantizer = quantizers_[point_of(origin).group];
    const std::string name = layer.node->name + "_input";
    const auto scalar = [&](float value) { return graph_.add_constant(Tensor::scalar(value)); };
    const ValueId rounded = origin == layer.input()
                                ? dequantized_[origin.index]
                                : round_trip(original(layer.input()), quantizer, name);
    ValueId x = graph_.producer(rounded)->inputs[0];
    x = add(ops::Cast{DType::kFloat32}, {x}, name + "_cast", "");
    x = add(ops::Sub{}, {x, scalar(static_cast<float>(quantizer.zero_point))}, name + "_shift", "");
    return add(ops::Mul{}, {x, scalar(quantizer.scale)}, name + "_scale", name);
  }

  // Adds a constant and its DequantizeLinear. Scales that are all equal are written as one.
  ValueId dequantized(const Tensor& integers, const ChannelQuantizer& quantizer,
                      const std::string& name) {
    const Floats& all = quantizer.scales;
    const Tensor scales = std::ranges::count(all, all[0]) == std::ssize(all)
                              ? Tensor::scalar(all[0])
                              : Tensor::of({std::ssize(all)}, all);
    ValueIds inputs = {graph_.add_constant(integers, name + "_quantized"),
                       graph_.add_constant(scales, name + "_scale")};
    // Some runtimes fuse a layer only if its weights state their zero points.
    if (const DType dtype = quantizer.spec.storage; dtype != DType::kInt32)
      inputs.push_back(graph_.add_constant(Tensor(dtype, scales.shape()), name + "_zero_point"));
    return add(ops::DequantizeLinear{.axis = quantizer.spec.axis}, std::move(inputs),
               name + "_dequantize", name);
  }

  std::string weights_name(const WeightedLayer& layer) const {
    return name_of(layer.weights(), layer.node->name + "_weights");
  }

  std::string bias_name(const WeightedLayer& layer) const {
    const std::string fallback = layer.node->name + "_bias";
    return layer.bias ? name_of(layer.bias, fallback) : fallback;
  }

  // This and the next two functions return a layer's input, weights and bias.
  ValueIds int8_operands(const WeightedLayer& layer, const QuantizedWeights& integers) {
    Tensor stored = integers.stored ? integers.stored : layer.from_matrix(integers.matrix);
    if (layer.is_tied) {
      const Tensor& first = tied_.emplace(layer.weights(), stored).first->second;
      if (identical(first, stored)) stored = first;
    }
    const ValueId weights =
        dequantized(stored, {WeightGrid::spec().per_axis(layer.scale_axis()), integers.scales},
                    weights_name(layer));
    ValueId bias =
        dequantized(integers.bias, {DType::kInt32, integers.bias_scales()}, bias_name(layer));
    if (is_float(profile_.bias_type))
      bias = graph_.add_constant(real_constant(graph_, bias), bias_name(layer));
    return {dequantized_[layer.input().index], weights, bias};
  }

  // The bias has a scale of its own: in the product of two 16-bit scales it could overflow.
  ValueIds int16_operands(const WeightedLayer& layer, bool per_channel) {
    const QuantSpec spec = weight_spec(Precision::kInt16).per_axis(layer.scale_axis());
    const Rounded rounded = round_rows(layer.to_matrix(real_constant(source_, layer.weights())),
                                       per_channel ? layer.rows() : 1, spec);
    const ValueId weights = dequantized(layer.from_matrix(rounded.integers), {spec, rounded.scales},
                                        weights_name(layer));
    if (!layer.bias) return {dequantized_[layer.input().index], weights, {}};
    const Rounded bias = round_rows(real_constant(source_, layer.bias).reshaped({layer.channels()}),
                                    1, DType::kInt32, 0x1p23F);
    return {dequantized_[layer.input().index], weights,
            dequantized(bias.integers, {DType::kInt32, bias.scales}, bias_name(layer))};
  }

  ValueIds float_operands(const WeightedLayer& layer, bool as_fp16) {
    ValueId weights = original(layer.weights());
    if (as_fp16) {
      const std::string name = weights_name(layer);
      const ValueId stored = graph_.add_constant(
          cast(real_constant(source_, layer.weights()), DType::kFloat16), name + "_half");
      weights = add(ops::Cast{DType::kFloat32}, {stored}, name + "_cast", name);
    }
    return {float_input(layer), weights, original(layer.bias)};
  }

  void add_layer(const WeightedLayer& layer, const quant::LayerChoice& choice,
                 const QuantizedWeights& integers) {
    const bool int8 = choice.precision == Precision::kInt8;
    ValueIds operands = int8 ? int8_operands(layer, integers)
                        : choice.precision == Precision::kInt16
                            ? int16_operands(layer, choice.per_channel)
                            : float_operands(layer, choice.precision == Precision::kFloat16);
    const auto integers_of = [&](ValueId id) {
      const Node* source = graph_.produced_by<ops::DequantizeLinear>(id);
      return int8 && source != nullptr ? source->inputs[0] : ValueId();
    };
    result_.layer_inputs.push_back(integers_of(operands[0]));
    result_.weights.push_back(integers_of(operands[1]));
    result_.biases.push_back(integers_of(operands[2]));

    const Node& node = *layer.node;
    const std::string& name = source_.value(layer.output()).name;
    const ValueId bias = operands[2];
    if (layer.dense() || !bias) operands.pop_back();
    if (!layer.dense() || !bias)
      return define(layer.output(), add(node.op, operands, node.name, name));
    const bool had_bias = layer.bias_add != nullptr;
    const ValueId product =
        add(node.op, operands, node.name, had_bias ? source_.value(node.output()).name : "");
    define(layer.output(),
           add(ops::Add{}, {product, bias}, had_bias ? layer.bias_add->name : node.name, name));
  }

  const Graph& source_;
  const Placement& placement_;
  const quant::TargetProfile& profile_;
  const std::vector<Quantizer>& quantizers_;
  QdqGraph result_;
  Graph& graph_ = result_.graph;
  ValueIds& copies_ = result_.copies;
  std::map<ValueId, Tensor> tied_;  // Files store a tensor once, however many constants hold it.
  ValueIds dequantized_;  // The source's values after their quantizers, where they have one.
};

}  // namespace

QdqGraph build_qdq_graph(const PlacedNetwork& network,
                         const std::vector<QuantizedWeights>& integers) {
  return QdqBuilder(network).run(network.layers, integers);
}

}  // namespace octavo
