#include "compile/layer_builder.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "compile/quantizers.h"

namespace octavo {

LayerBuilder::LayerBuilder(const Node& node) : Linear(*engine::as_linear(node.op)) {
  std::ranges::copy(node.inputs, inputs.begin());
  if (const auto* op = node.op.as<engine::Conv>()) conv = *op;
}

std::optional<LayerBuilder> LayerBuilder::for_appending(Rewriter& rewriter, ValueId value,
                                                        engine::Epilogue::Stage stage) {
  const Node* node = rewriter.sole_producer<engine::Conv, engine::Dense>(value);
  if (node == nullptr || !engine::as_linear(node->op)->epilogue.can_append(stage))
    return std::nullopt;
  rewriter.set_node_name(node->name);
  return LayerBuilder(*node);
}

ValueId LayerBuilder::add_to(Builder& builder) const {
  const Linear linear{input, weights, epilogue};
  if (!conv) return builder.add(engine::Dense{linear}, inputs);
  return builder.add(engine::Conv{linear, conv->window, conv->group, conv->constant_weights},
                     inputs);
}

void LayerBuilder::set_residual(const Operand& residual) {
  inputs[kResidual] = residual.value;
  epilogue.has_residual = true;
  epilogue.residual = residual.quantizer;
}

bool LayerBuilder::accumulators_fit(const Graph& graph, const Ints& bias) const {
  constexpr int64_t kMaxByte = 255;
  const Tensor& tensor = *graph.constant(inputs[kWeights]);
  const int64_t outputs = tensor.shape()[weights.axis];
  const int64_t zero_point = input.zero_point;
  const int64_t max_input = std::max(zero_point, kMaxByte - zero_point);
  const auto fits = [&](int64_t output, int64_t weight_sum) {
    return max_input * weight_sum + (bias.empty() ? 0 : std::abs(bias[output])) <= INT32_MAX;
  };
  const Ints all = iota(outputs);
  if (std::ranges::all_of(all,
                          [&](int64_t c) { return fits(c, kMaxByte * (tensor.size() / outputs)); }))
    return true;
  const Ints zeros = to_ints(*graph.constant(inputs[kWeightZeroPoints]));
  const Ints values = to_ints(tensor);
  const int64_t stride = strides_of(tensor.shape())[weights.axis];
  Ints sums(outputs);
  for (int64_t i = 0; i < tensor.size(); ++i)
    sums[i / stride % outputs] += std::abs(values[i] - zeros[i / stride % outputs]);
  return std::ranges::all_of(all, [&](int64_t c) { return fits(c, sums[c]); });
}

void LayerBuilder::set_bias(Builder& builder, ValueId bias, int64_t outputs) {
  const Graph& graph = builder.graph();
  epilogue.has_bias = true;
  const std::optional<QuantizedConstant> stored = quantized_constant(graph, bias, -1);
  const Tensor* weight_scales = graph.constant(inputs[kWeightScales]);
  bool same_units = stored && !epilogue.has_dynamic_scale && weight_scales != nullptr &&
                    std::ssize(stored->quantizer.scales) == outputs &&
                    graph.type(stored->integers).dtype == DType::kInt32;
  for (int64_t c = 0; same_units && c < outputs; ++c) {
    // Other tools round the product of the two scales in their own ways.
    const float unit = input.scale * weight_scales->values<float>()[c];
    same_units = stored->quantizer.zero_points[c] == 0 &&
                 std::fabs(stored->quantizer.scales[c] - unit) <= 1e-6F * unit;
  }
  if (same_units && accumulators_fit(graph, to_ints(*graph.constant(stored->integers)))) {
    inputs[kBias] = builder.constant(graph.constant(stored->integers)->reshaped({outputs}));
    return;
  }
  Floats values = to_floats(real_constant(graph, bias));
  values.resize(outputs, float{values[0]});
  inputs[kBias] = builder.floats(values);
}

}  // namespace octavo
