// A family is a group of related operators that share a source file. Each of these functions adds
// one family to the registry (ops/registry.h).
#pragma once

#include "ops/registry.h"

namespace octavo::ops {

void register_activation(Registry& registry);
void register_binary(Registry& registry);
void register_control_flow(Registry& registry);
void register_convolution(Registry& registry);
void register_detection(Registry& registry);
void register_generate(Registry& registry);
void register_indexing(Registry& registry);
void register_matrix(Registry& registry);
void register_movement(Registry& registry);
void register_normalization(Registry& registry);
void register_pooling(Registry& registry);
void register_quantization(Registry& registry);
void register_recurrent(Registry& registry);
void register_reduce(Registry& registry);
void register_resize(Registry& registry);
void register_sampling(Registry& registry);
void register_shape(Registry& registry);
void register_sorting(Registry& registry);
void register_unary(Registry& registry);

}  // namespace octavo::ops
