// Changing weights: constants, and constants behind a DequantizeLinear, which stay behind one.
#pragma once

#include <vector>

#include "ir/builder.h"

namespace octavo::passes {

// Block-quantized constants do not count.
bool is_weight(const Graph& graph, ValueId id);

// All of these take a value for which is_weight() holds.
ValueId transpose_weight(Builder& builder, ValueId weight, const Ints& perm);

// The slices at `positions` along `axis`.
ValueId take_weight(Builder& builder, ValueId weight, int64_t axis, const Ints& positions);

// Gives no value if the quantized axis would be split.
ValueId reshape_weight(Builder& builder, ValueId weight, const Shape& shape);

// Multiplies by `factors`, whose shape broadcasts into the weight's. Gives no value if that would
// take other integers, or scales that are not positive or vary along two axes.
ValueId scale_weight(Builder& builder, ValueId weight, const Tensor& factors);

}  // namespace octavo::passes
