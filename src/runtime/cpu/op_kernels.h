// One function for each operator that has a fast step. Each gives nothing for the cases that it
// leaves to the reference code.
#pragma once

#include "runtime/cpu/prepare_context.h"

namespace octavo {

std::optional<OpKernel> prepare_attention(const PrepareContext& binding);
std::optional<OpKernel> prepare_cast(const PrepareContext& binding);
std::optional<OpKernel> prepare_concat(const PrepareContext& binding);
std::optional<OpKernel> prepare_depth_to_space(const PrepareContext& binding);
std::optional<OpKernel> prepare_dynamic_quantize(const PrepareContext& binding);
std::optional<OpKernel> prepare_expand(const PrepareContext& binding);
std::optional<OpKernel> prepare_extreme_index(const PrepareContext& binding);
std::optional<OpKernel> prepare_extreme_value(const PrepareContext& binding);
std::optional<OpKernel> prepare_gather(const PrepareContext& binding);
std::optional<OpKernel> prepare_group_normalization(const PrepareContext& binding);
std::optional<OpKernel> prepare_integer_matmul(const PrepareContext& binding);
std::optional<OpKernel> prepare_layer(const PrepareContext& binding);
std::optional<OpKernel> prepare_layer_normalization(const PrepareContext& binding);
std::optional<OpKernel> prepare_logic(const PrepareContext& binding);
std::optional<OpKernel> prepare_matmul(const PrepareContext& binding);
std::optional<OpKernel> prepare_overlap_add(const PrepareContext& binding);
std::optional<OpKernel> prepare_pad(const PrepareContext& binding);
std::optional<OpKernel> prepare_lookup_table(const PrepareContext& binding);
std::optional<OpKernel> prepare_fused_elementwise(const PrepareContext& binding);
std::optional<OpKernel> prepare_pool(const PrepareContext& binding);
std::optional<OpKernel> prepare_recurrent(const PrepareContext& binding);
std::optional<OpKernel> prepare_resize(const PrepareContext& binding);
std::optional<OpKernel> prepare_slice(const PrepareContext& binding);
std::optional<OpKernel> prepare_softmax(const PrepareContext& binding);
std::optional<OpKernel> prepare_space_to_depth(const PrepareContext& binding);
std::optional<OpKernel> prepare_split(const PrepareContext& binding);
std::optional<OpKernel> prepare_tile(const PrepareContext& binding);
std::optional<OpKernel> prepare_reduce(const PrepareContext& binding);
std::optional<OpKernel> prepare_transpose(const PrepareContext& binding);

}  // namespace octavo
