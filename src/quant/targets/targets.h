// Checks choices and finished graphs against a target's profile.
#pragma once

#include "quant/targets/target_profile.h"

namespace octavo::quant {

// Throws if the target cannot take the scheme or one of the precisions.
void check_choices(const Choices& choices);

// Throws, naming the node, if the target would refuse the graph or run an INT8 layer in float.
void check_target(const Graph& graph, Target target);

// Whether the node is a QuantizeLinear or a DequantizeLinear, and the type of its integers.
bool is_qdq_node(const Node& node);
DType integer_type(const Graph& graph, const Node& node);

// Whether quantizing clamps at least as tightly as a Relu or Clip node, which can then be dropped.
bool quantizer_subsumes(const Graph& graph, const Node& clip, const Quantizer& quantizer);

}  // namespace octavo::quant
