// Transforms weights, whether they are plain constants or integer constants behind a
// DequantizeLinear. Quantized weights stay quantized.
#pragma once

#include "ir/builder.h"

namespace octavo::passes {

// Whether a value is such a weight. Block-quantized constants do not count.
bool is_weight(const Graph& graph, ValueId id);

// Each function below takes a value for which is_weight() holds, and returns the new weight.
ValueId transpose_weight(Builder& builder, ValueId weight, const Ints& perm);

// The slices at `positions` along `axis`.
ValueId take_weight(Builder& builder, ValueId weight, int64_t axis, const Ints& positions);

// Returns a null id if the reshape would split the axis along which the scales vary.
ValueId reshape_weight(Builder& builder, ValueId weight, const Shape& shape);

// Multiplies by `factors`, which broadcast to the weight's shape. For a quantized weight only the
// scales change, so it returns a null id if they would not be positive or would vary along two
// axes.
ValueId scale_weight(Builder& builder, ValueId weight, const Tensor& factors);

}  // namespace octavo::passes
