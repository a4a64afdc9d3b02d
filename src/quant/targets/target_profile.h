// A target is the runtime that a quantized model is made for. Its profile holds all that the
// quantizer knows about it, so no other code asks which target it has. Each profile is one file in
// this folder, and targets.cpp lists them.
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
  bool has_int16 = true;
  bool has_int8_tables = true;  // Gather can read an int8 embedding table.
  DType bias_type = DType::kInt32;

  // Constraints on weights. LayerChoice::span explains spans. A span of 1 keeps every x86 runtime
  // from saturating.
  int default_span = 1;
  bool chooses_spans = false;  // The runtime is exact for any weights, and faster for long spans.

  // Where quantizers go, besides on the inputs of the integer layers.
  bool quantizes_between_convolutions = true;  // Around sums, pools and activations too.
  bool quantizes_conv_outputs = false;         // Its integer Conv has no float output.

  // What the runtime fuses.
  bool fuses_activations = true;      // If false, only a Relu or Clip, into the quantizer after it.
  bool fuses_residual_sums = false;   // An Add, into one of the convolutions before it.
  bool fuses_channel_scales = false;  // A Mul by a constant for each channel, after an activation.

  // Patterns that the QDQ graph has to write in a particular way.
  bool splits_swish = false;  // It has integer kernels for Sigmoid and Mul, but not for Swish.
  bool hoists_concat_quantizer = false;  // It moves the quantizer after a Concat to the inputs.
  bool quantizes_float_layers = false;   // It does so to any layer between two quantizers.

  // Its own rules for the finished graph. Each returns the rule that the node breaks, or "".
  using Readers = std::vector<std::vector<const Node*>>;  // As Graph::consumers() returns them.
  std::string (*check_quantizer)(const Graph&, const Node&) = nullptr;
  std::string (*check_int8_layer)(const Graph&, const Node&, const Readers&) = nullptr;
};

// Returns all profiles. A Target is an index into this list.
std::span<const TargetProfile* const> target_profiles();
const TargetProfile& profile_of(Target target);

}  // namespace octavo::quant
