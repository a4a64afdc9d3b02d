// A target is the runtime that a quantized model is made for. Its profile holds all that the
// quantizer knows about it, so no other code asks which target it has. Each profile is one file in
// this folder. targets.cpp lists them, and checks choices and graphs against them.
#pragma once

#include "compile/quantizers.h"
#include "quant/recipe/choices.h"

namespace octavo::quant {

struct TargetProfile {
  const char* word;   // For the `target` option and for recipes.
  const char* title;  // For messages.

  // Number formats.
  Scheme default_scheme = Scheme::kAsymmetric;
  bool has_unsigned_activations = true;  // If false, only int8 with a zero point of 0 is allowed.
  bool prefers_uint8 = false;            // An int8 activation is written as the equal uint8 one.
  bool has_int16 = true;                 // It takes 16-bit integer weights and activations.
  bool has_int8_tables = true;           // Gather can read an int8 embedding table.
  DType bias_type = DType::kInt32;       // Of an INT8 layer's bias: kInt32 or kFloat32.

  // How many sums of two products a kernel may add in int16; more needs smaller weights
  // (LayerChoice::int16_depth). At 1, no x86 runtime saturates. At 0, the weights have no bound.
  int default_int16_depth = 1;
  bool chooses_int16_depth = false;  // Whether the quantizer picks a depth for each layer.

  // Where quantizers go, besides on the inputs of the integer layers.
  bool quantizes_between_convolutions = true;  // Around sums, pools and activation functions.
  bool quantizes_conv_outputs = false;         // Its integer Conv has no float output.

  // What the runtime fuses. Here an "activation" is an activation function.
  bool fuses_activations = true;      // If false, it only folds a Relu or Clip into a quantizer.
  bool fuses_residual_sums = false;   // An Add, into one of the convolutions before it.
  bool fuses_channel_scales = false;  // A Mul by a constant for each channel, after an activation.

  // Patterns that the QDQ graph has to write in a particular way.
  bool splits_swish = false;  // It has integer kernels for Sigmoid and Mul, but not for Swish.
  bool hoists_concat_quantizer = false;  // It moves the quantizer after a Concat to the inputs.
  bool quantizes_float_layers = false;   // It quantizes any layer between two quantizers.

  // Its own rules for the finished graph. Each may be null, and returns the rule that the node
  // breaks, or "".
  using Readers = std::vector<std::vector<const Node*>>;  // As Graph::consumers() returns them.
  std::string (*check_quantizer)(const Graph&, const Node&) = nullptr;
  std::string (*check_int8_layer)(const Graph&, const Node&, const Readers&) = nullptr;
};

// Returns all profiles. A Target is an index into this list.
std::span<const TargetProfile* const> target_profiles();
const TargetProfile& profile_of(Target target);

// Throws if the target cannot take the scheme or one of the precisions.
void check_choices(const Choices& choices);

// Throws, naming the node, if the graph breaks a rule of all targets or of this one's profile. The
// rules are the known causes for a target to refuse a graph or to run an INT8 layer in float.
void check_target(const Graph& graph, Target target);

bool is_qdq_node(const Node& node);  // A QuantizeLinear or a DequantizeLinear.
DType integer_type(const Graph& graph, const Node& node);  // Of such a node.

// Whether quantizing clamps at least as tightly as a Relu or Clip node, which can then be dropped.
bool quantizer_subsumes(const Graph& graph, const Node& clip, const Quantizer& quantizer);

}  // namespace octavo::quant
