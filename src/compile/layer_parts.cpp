#include "compile/layer_parts.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "compile/quantizers.h"

namespace octavo {

using engine::Layer;

LayerParts::LayerParts(const Node& node) : layer(*node.op.as<Layer>()) {
  std::ranges::copy(node.inputs, inputs.begin());
}

void LayerParts::set_residual(const Source& residual) {
  inputs[Layer::kResidual] = residual.value;
  layer.residual_scale = residual.quantizer.scale;
  layer.residual_zero_point = residual.quantizer.zero_point;
}

bool LayerParts::sums_fit(const Graph& graph, int64_t output_axis, const Ints& bias) const {
  constexpr int64_t kMaxByte = 255;
  const Tensor& weights = *graph.constant(inputs[Layer::kWeights]);
  const int64_t outputs = weights.shape()[output_axis];
  const int64_t zero_point = layer.ends.input_zero_point;
  const int64_t max_input = std::max(zero_point, kMaxByte - zero_point);
  const auto fits = [&](int64_t output, int64_t weight_sum) {
    return max_input * weight_sum + (bias.empty() ? 0 : std::abs(bias[output])) <= INT32_MAX;
  };
  const Ints all = iota(outputs);
  if (std::ranges::all_of(
          all, [&](int64_t c) { return fits(c, kMaxByte * (weights.size() / outputs)); }))
    return true;
  const Ints zeros = to_ints(*graph.constant(inputs[Layer::kWeightZeros]));
  const Ints values = to_ints(weights);
  const int64_t stride = strides_of(weights.shape())[output_axis];
  Ints sums(outputs);
  for (int64_t i = 0; i < weights.size(); ++i)
    sums[i / stride % outputs] += std::abs(values[i] - zeros[i / stride % outputs]);
  return std::ranges::all_of(all, [&](int64_t c) { return fits(c, sums[c]); });
}

void LayerParts::set_bias(Builder& builder, ValueId bias, int64_t outputs) {
  const Graph& graph = builder.graph();
  const std::optional<QuantizedConstant> stored = quantized_constant(graph, bias, -1);
  const Tensor* weight_scales = graph.constant(inputs[Layer::kWeightScales]);
  bool same_units = stored && !inputs[Layer::kSumScales] && weight_scales != nullptr &&
                    std::ssize(stored->scales) == outputs &&
                    graph.type(stored->integers).dtype == DType::kInt32;
  for (int64_t c = 0; same_units && c < outputs; ++c) {
    // Other tools round the product of the two scales in their own ways.
    const float unit = layer.ends.input_scale * weight_scales->values<float>()[c];
    same_units = stored->zero_points[c] == 0 && std::fabs(stored->scales[c] - unit) <= 1e-6F * unit;
  }
  if (same_units && sums_fit(graph, graph.type(inputs[Layer::kWeights]).rank() == 2 ? 1 : 0,
                             to_ints(*graph.constant(stored->integers)))) {
    inputs[Layer::kBias] = builder.constant(graph.constant(stored->integers)->reshaped({outputs}));
    return;
  }
  Floats values = to_floats(real_constant(graph, bias));
  values.resize(outputs, float{values[0]});
  inputs[Layer::kBias] = builder.floats(values);
}

}  // namespace octavo
