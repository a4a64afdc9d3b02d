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

void LayerParts::set_bias(Builder& builder, ValueId bias, int64_t outputs) {
  const Graph& graph = builder.graph();
  const std::optional<StoredConstant> stored = stored_constant(graph, bias, -1);
  const Tensor* weight_scales = graph.constant(inputs[Layer::kWeightScales]);
  bool same_units = stored && !inputs[Layer::kSumScales] && weight_scales != nullptr &&
                    std::ssize(stored->scales) == outputs &&
                    graph.type(stored->integers).dtype == DType::kInt32;
  for (int64_t c = 0; same_units && c < outputs; ++c) {
    // Other tools round the product of the two scales in their own ways.
    const float unit = layer.ends.input_scale * weight_scales->values<float>()[c];
    same_units = stored->zero_points[c] == 0 && std::fabs(stored->scales[c] - unit) <= 1e-6F * unit;
  }
  if (same_units) {
    inputs[Layer::kBias] = builder.constant(graph.constant(stored->integers)->reshaped({outputs}));
    return;
  }
  Floats values = to_floats(real_constant(graph, bias));
  values.resize(outputs, float{values[0]});
  inputs[Layer::kBias] = builder.floats(values);
}

}  // namespace octavo
