#include "quant/targets/targets.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "compile/functions.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/quantization.h"

namespace octavo {
namespace {

using quant::Target;
using Readers = std::vector<const Node*>;

bool is_quantizer(const Node& node) {
  return node.op.is<ops::QuantizeLinear, ops::DequantizeLinear>();
}

DType integer_type(const Graph& graph, const Node& node) {
  return graph.type(node.op.is<ops::QuantizeLinear>() ? node.output() : node.inputs[0]).dtype;
}

bool zero_points_are_zero(const Graph& graph, const Node& node) {
  const Tensor* zero_points = graph.constant(node.input(2));
  if (zero_points == nullptr) return !node.input(2);
  return std::ranges::count(to_ints(*zero_points), 0) == zero_points->size();
}

// Each of these returns the rule that a node breaks, or nothing.
std::string common_fault(const Graph& graph, const Node& quantizer) {
  const Tensor* scales = graph.constant(quantizer.inputs[1]);
  if (scales == nullptr) return {};
  const auto usable = [](float scale) { return std::isfinite(scale) && scale > 0; };
  return std::ranges::all_of(to_floats(*scales), usable) ? ""
                                                         : "scales must be finite and positive";
}

std::string tensorrt_fault(const Graph& graph, const Node& quantizer) {
  const DType dtype = integer_type(graph, quantizer);
  if (dtype == DType::kInt32) return "a bias must be float, not int32";
  if (dtype != DType::kInt8) return fmt::format("integers must be int8, not {}", name_of(dtype));
  if (!zero_points_are_zero(graph, quantizer)) return "zero points must be 0";
  const Tensor* scales = graph.constant(quantizer.inputs[1]);
  if (scales == nullptr) return "scales must be constant";
  if (scales->size() > 1 && graph.constant(quantizer.inputs[0]) == nullptr)
    return "an activation must have a single scale";
  return {};
}

// Whether both operands are 8-bit, and the second is a constant.
bool is_int8_layer(const Graph& graph, const Node& node) {
  const auto bytes = [&](ValueId id) {
    const Node* source = graph.produced_by<ops::DequantizeLinear>(id);
    return source != nullptr && size_of(integer_type(graph, *source)) == 1;
  };
  return node.op.is<ops::Conv, ops::ConvTranspose, ops::MatMul>() && bytes(node.inputs[0]) &&
         bytes(node.inputs[1]) && is_real_constant(graph, node.inputs[1]) &&
         (!node.op.is<ops::MatMul>() || graph.type(node.inputs[1]).rank() == 2);
}

std::string layer_fault(const Graph& graph, const Node& layer) {
  if (!quantizer_of(graph, *graph.producer(layer.inputs[0])))
    return "its input must have a single, constant scale";
  if (!quantized_constant(graph, layer.inputs[1], layer.op.is<ops::Conv>() ? 0 : 1))
    return "the scales of its weights must run along its output channels";
  return {};
}

// QLinearConv has no float output, and no activation but the clamp of its quantizer.
std::string onnxruntime_fault(const Graph& graph, const std::vector<Readers>& readers,
                              const Node& conv) {
  const auto sole_reader = [&](const Node& node) {
    const Readers& all = readers[node.output().index];
    return graph.value(node.output()).uses == 1 && !all.empty() ? all[0] : nullptr;
  };
  const Node* next = sole_reader(conv);
  const Node* clip = next != nullptr && !is_quantizer(*next) ? next : nullptr;
  if (clip != nullptr) next = sole_reader(*clip);
  if (next == nullptr || !next->op.is<ops::QuantizeLinear>())
    return "its output must go to one QuantizeLinear, or it runs in float";
  const std::optional<Quantizer> quantizer = quantizer_of(graph, *next);
  if (clip != nullptr && quantizer && !quantizer_subsumes(graph, *clip, *quantizer))
    return fmt::format("{} keeps it from its quantizer, so it runs in float", clip->place());
  return {};
}

std::string_view title_of(Target target) {
  if (target == Target::kOnnxRuntime) return "ONNX Runtime";
  if (target == Target::kOpenVino) return "OpenVINO";
  return target == Target::kTensorRt ? "TensorRT" : "Octavo";
}

}  // namespace

quant::Scheme default_scheme(Target target) {
  return target == Target::kTensorRt ? quant::Scheme::kSymmetric : quant::Scheme::kAsymmetric;
}

void check_choices(const quant::Choices& choices) {
  if (choices.target != Target::kTensorRt) return;
  if (choices.scheme != quant::Scheme::kSymmetric && choices.scheme != quant::Scheme::kPowerOfTwo)
    fail("TensorRT takes only int8 with a zero point of 0; use `scheme=symmetric`");
  for (const auto& [name, layer] : choices.layers) {
    if (layer.precision == quant::Precision::kInt16)
      fail("TensorRT has no 16-bit integers; use int8 or fp16, or another `target`");
  }
  for (const auto& [name, tensor] : choices.tensors) {
    if (tensor.bits != 8) {
      fail(
          "TensorRT has no 16-bit integers for tensor '{}'; leave the layers that read it in float",
          name);
    }
  }
}

void check_target(const Graph& graph, Target target) {
  const std::vector<Readers> readers = graph.consumers();
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& body : node.op.subgraphs()) check_target(*body, target);
    std::string fault;
    if (is_quantizer(node)) {
      fault = common_fault(graph, node);
      if (fault.empty() && target == Target::kTensorRt) fault = tensorrt_fault(graph, node);
    } else if (is_int8_layer(graph, node)) {
      fault = layer_fault(graph, node);
      if (fault.empty() && target == Target::kOnnxRuntime && node.op.is<ops::Conv>())
        fault = onnxruntime_fault(graph, readers, node);
    }
    if (!fault.empty()) {
      fail("{} does not suit {}: {}; quantize the float model for that target", node.place(),
           title_of(target), fault);
    }
  }
}

bool quantizer_subsumes(const Graph& graph, const Node& clip, const Quantizer& quantizer) {
  const std::optional<kernels::Activation> function = unary_function(graph, clip);
  const auto real = [&](int64_t level) {
    return quantizer.scale * static_cast<float>(level - quantizer.zero_point);
  };
  return function && function->function == kernels::Unary::kClip &&
         real(lowest_of(quantizer.dtype())) >= function->alpha &&
         real(highest_of(quantizer.dtype())) <= function->beta;
}

}  // namespace octavo
