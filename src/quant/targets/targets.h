// The runtimes that a quantized model can be made for, and what each demands of it.
#pragma once

#include "compile/quantizers.h"
#include "quant/recipe/choices.h"

namespace octavo {

quant::Scheme default_scheme(quant::Target target);

// Throws if the target cannot take the scheme or one of the precisions.
void check_choices(const quant::Choices& choices);

// Throws, naming the node, if the target would refuse the graph or run an INT8 layer in float.
void check_target(const Graph& graph, quant::Target target);

// Whether quantizing clamps at least as tightly as a Relu or Clip node, which can then be dropped.
bool quantizer_subsumes(const Graph& graph, const Node& clip, const Quantizer& quantizer);

}  // namespace octavo
