#include "base/error.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "quant/targets/target_profile.h"

namespace octavo::quant {
namespace {

// QLinearConv has no float output, and no activation but the clamp of its quantizer.
std::string check_qlinear_conv(const Graph& graph, const Node& layer,
                               const TargetProfile::Readers& readers) {
  if (!layer.op.is<ops::Conv>()) return {};
  const auto sole_reader = [&](const Node& node) {
    const std::vector<const Node*>& all = readers[node.output().index];
    return graph.value(node.output()).uses == 1 && !all.empty() ? all[0] : nullptr;
  };
  const Node* next = sole_reader(layer);
  const Node* clip = next != nullptr && !is_qdq_node(*next) ? next : nullptr;
  if (clip != nullptr) next = sole_reader(*clip);
  if (next == nullptr || !next->op.is<ops::QuantizeLinear>())
    return "its output must go to one QuantizeLinear, or it runs in float";
  const std::optional<Quantizer> quantizer = quantizer_of(graph, *next);
  if (clip != nullptr && quantizer && !quantizer_subsumes(graph, *clip, *quantizer))
    return fmt::format("{} keeps it from its quantizer, so it runs in float", clip->place());
  return {};
}

}  // namespace

extern constexpr TargetProfile kOnnxRuntimeProfile{
    .word = "onnxruntime",
    .title = "ONNX Runtime",
    .quantizes_conv_outputs = true,
    .fuses_activations = false,
    .splits_swish = true,
    .quantizes_float_layers = true,
    .check_int8_layer = check_qlinear_conv,
};

}  // namespace octavo::quant
