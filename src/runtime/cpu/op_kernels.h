// The functions that prepare the CPU's op kernels, which cpu_backend.cpp finds by operator name.
// Each returns nullopt for a node that it cannot take. Each run then asks again, with the values of
// all inputs known, and falls back on the operator's reference code.
#pragma once

#include "runtime/cpu/prepare_context.h"

namespace octavo {

std::optional<OpKernel> prepare_affine(const PrepareContext& node);
std::optional<OpKernel> prepare_attention(const PrepareContext& node);
std::optional<OpKernel> prepare_cast(const PrepareContext& node);
std::optional<OpKernel> prepare_concat(const PrepareContext& node);
std::optional<OpKernel> prepare_depth_to_space(const PrepareContext& node);
std::optional<OpKernel> prepare_dynamic_quantize(const PrepareContext& node);
std::optional<OpKernel> prepare_expand(const PrepareContext& node);
std::optional<OpKernel> prepare_arg_min_max(const PrepareContext& node);
std::optional<OpKernel> prepare_min_max(const PrepareContext& node);
std::optional<OpKernel> prepare_gather(const PrepareContext& node);
std::optional<OpKernel> prepare_group_normalization(const PrepareContext& node);
std::optional<OpKernel> prepare_integer_matmul(const PrepareContext& node);
std::optional<OpKernel> prepare_linear(const PrepareContext& node);
std::optional<OpKernel> prepare_layer_normalization(const PrepareContext& node);
std::optional<OpKernel> prepare_logic(const PrepareContext& node);
std::optional<OpKernel> prepare_matmul(const PrepareContext& node);
std::optional<OpKernel> prepare_overlap_add(const PrepareContext& node);
std::optional<OpKernel> prepare_pad(const PrepareContext& node);
std::optional<OpKernel> prepare_lookup_table(const PrepareContext& node);
std::optional<OpKernel> prepare_fused_elementwise(const PrepareContext& node);
std::optional<OpKernel> prepare_normalize(const PrepareContext& node);
std::optional<OpKernel> prepare_pixel_shuffle(const PrepareContext& node);
std::optional<OpKernel> prepare_quantized_softmax(const PrepareContext& node);
std::optional<OpKernel> prepare_pool(const PrepareContext& node);
std::optional<OpKernel> prepare_recurrent(const PrepareContext& node);
std::optional<OpKernel> prepare_resize(const PrepareContext& node);
std::optional<OpKernel> prepare_slice(const PrepareContext& node);
std::optional<OpKernel> prepare_softmax(const PrepareContext& node);
std::optional<OpKernel> prepare_space_to_depth(const PrepareContext& node);
std::optional<OpKernel> prepare_split(const PrepareContext& node);
std::optional<OpKernel> prepare_tile(const PrepareContext& node);
std::optional<OpKernel> prepare_reduce(const PrepareContext& node);
std::optional<OpKernel> prepare_transpose(const PrepareContext& node);

}  // namespace octavo
