#include "quant/targets/target_profile.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "compile/functions.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"

namespace octavo::quant {

// The list of targets. The first is the default.
extern const TargetProfile kOctavoProfile, kOnnxRuntimeProfile, kOpenVinoProfile, kTensorRtProfile;
constexpr std::array kProfiles = {&kOctavoProfile, &kOnnxRuntimeProfile, &kOpenVinoProfile,
                                  &kTensorRtProfile};

namespace {

// Whether both operands have 8 bits, and the second is a constant.
bool is_int8_layer(const Graph& graph, const Node& node) {
  const auto has_8_bits = [&](ValueId id) {
    const Node* source = graph.produced_by<ops::DequantizeLinear>(id);
    return source != nullptr && size_of(integer_type(graph, *source)) == 1;
  };
  return node.op.is<ops::Conv, ops::ConvTranspose, ops::MatMul>() && has_8_bits(node.inputs[0]) &&
         has_8_bits(node.inputs[1]) && is_real_constant(graph, node.inputs[1]) &&
         (!node.op.is<ops::MatMul>() || graph.type(node.inputs[1]).rank() == 2);
}

// Returns the first rule that the node breaks, or "". The rules of all targets come first.
std::string broken_rule(const Graph& graph, const Node& node, const TargetProfile& profile,
                        const TargetProfile::Readers& readers) {
  if (is_qdq_node(node)) {
    const Tensor* scales = graph.constant(node.inputs[1]);
    const auto usable = [](float scale) { return std::isfinite(scale) && scale > 0; };
    if (scales != nullptr && !std::ranges::all_of(to_floats(*scales), usable))
      return "scales must be finite and positive";
    return profile.check_quantizer != nullptr ? profile.check_quantizer(graph, node) : "";
  }
  if (!is_int8_layer(graph, node)) return {};
  if (!quantizer_of(graph, *graph.producer(node.inputs[0])))
    return "its input must have a single, constant scale";
  if (!quantized_constant(graph, node.inputs[1], node.op.is<ops::Conv>() ? 0 : 1))
    return "the scales of its weights must run along its output channels";
  return profile.check_int8_layer != nullptr ? profile.check_int8_layer(graph, node, readers) : "";
}

}  // namespace

std::span<const TargetProfile* const> target_profiles() { return kProfiles; }
const TargetProfile& profile_of(Target target) {
  return *kProfiles.at(static_cast<size_t>(target));
}

void check_choices(const Choices& choices) {
  const TargetProfile& profile = profile_of(choices.target);
  const bool is_signed =
      choices.scheme == Scheme::kSymmetric || choices.scheme == Scheme::kPowerOfTwo;
  if (!is_signed && !profile.has_unsigned_activations)
    fail("{} takes only int8 with a zero point of 0; use `scheme=symmetric`", profile.title);
  if (profile.has_int16) return;
  for (const auto& [name, layer] : choices.layers) {
    if (layer.precision == Precision::kInt16)
      fail("{} has no 16-bit integers; use int8 or fp16, or another `target`", profile.title);
  }
  for (const auto& [name, tensor] : choices.tensors) {
    if (tensor.bits == 8) continue;
    fail("{} has no 16-bit integers for tensor '{}'; leave the layers that read it in float",
         profile.title, name);
  }
}

void check_target(const Graph& graph, Target target) {
  const TargetProfile::Readers readers = graph.consumers();
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& body : node.op.subgraphs()) check_target(*body, target);
    const std::string rule = broken_rule(graph, node, profile_of(target), readers);
    if (rule.empty()) continue;
    fail("{} does not suit {}: {}; quantize the float model for that target", node.place(),
         profile_of(target).title, rule);
  }
}

bool is_qdq_node(const Node& node) {
  return node.op.is<ops::QuantizeLinear, ops::DequantizeLinear>();
}

DType integer_type(const Graph& graph, const Node& node) {
  return graph.type(node.op.is<ops::QuantizeLinear>() ? node.output() : node.inputs[0]).dtype;
}

bool quantizer_subsumes(const Graph& graph, const Node& clip, const Quantizer& quantizer) {
  const std::optional<kernels::Activation> function = unary_function(graph, clip);
  return function && function->function == kernels::Unary::kClip &&
         quantizer.dequantize(quantizer.spec.min()) >= function->alpha &&
         quantizer.dequantize(quantizer.spec.max()) <= function->beta;
}

}  // namespace octavo::quant
